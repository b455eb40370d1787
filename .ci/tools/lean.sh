# Lean 4, for the lean_tactic problem.
cd "$HARNESS_TEST_TOOLS"
[ -x lean/bin/lean ] || micromamba create --quiet --yes --prefix "$PWD/lean" -c conda-forge lean4=4.33.0
ln -sf "$PWD/lean/bin/lean" bin/
