grind
