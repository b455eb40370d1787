"""The `api` agent: one model call for each attempt, with no worktree and no process."""
