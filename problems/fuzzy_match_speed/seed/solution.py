def suggest(queries: list[str], names: list[str]) -> list[str | None]:
    return [closest(query, names) for query in queries]


def closest(query: str, names: list[str]) -> str | None:
    query = query.lower()
    best, least = None, len(query) // 3 + 2
    for name in names:
        for form in forms(name.lower()):
            if (found := distance(query, form)) < least:
                best, least = name, found
    return best


def forms(name: str) -> list[str]:
    found = [name]
    while (dot := found[-1].rfind(".")) > 0:
        found.append(name[:dot])
    return found


def distance(one: str, other: str) -> int:
    above = list(range(len(other) + 1))
    for i, a in enumerate(one, 1):
        row = [i]
        for j, b in enumerate(other):
            row.append(min(above[j + 1] + 1, row[j] + 1, above[j] + (a != b)))
        above = row
    return above[-1]
