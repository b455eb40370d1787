"""What a run keeps: the journal is the truth, and the git repository is made from it."""
