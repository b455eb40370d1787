def score(rating: int, body_len: int, has_crash_word: bool, days_since: int) -> float:
    return -rating
