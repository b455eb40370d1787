def suggest(queries: list[str], names: list[str]) -> list[str | None]:
    lowered = [(name, name.lower()) for name in names]
    forms = [
        (name, low[:end])
        for name, low in lowered
        for end in range(len(low) + 1)
        if end == len(low) or (end and low[end] == ".")
    ]
    return [closest(query.lower(), forms) for query in queries]


def closest(query: str, forms: list[tuple[str, str]]) -> str | None:
    """Drops a form as soon as its length, or a whole row of its table, cannot beat the best."""
    best, least = None, len(query) // 3 + 2
    for name, form in forms:
        if abs(len(form) - len(query)) >= least:
            continue
        row = list(range(len(form) + 1))
        for i, a in enumerate(query, 1):
            above, row = row, [i]
            for j, b in enumerate(form):
                row.append(min(above[j + 1] + 1, row[j] + 1, above[j] + (a != b)))
            if min(row) >= least:
                break
        if row[-1] < least:
            best, least = name, row[-1]
    return best
