def score(rating: int, body_len: int, has_crash_word: bool, days_since: int) -> float:
    return -rating + 1.0 * has_crash_word + 0.001 * body_len - 0.001 * days_since
