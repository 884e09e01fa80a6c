#!/usr/bin/env bash
# Builds the wheel from the source distribution, installs it afresh, and runs the demo away from the checkout.
set -euo pipefail
uv=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$uv" build --quiet --out-dir "$work/dist"
cd "$work"
"$uv" venv --quiet env
"$uv" pip install --quiet --python env dist/*.whl
offline=()
if unshare --net true 2>/dev/null; then offline=(unshare --net); fi
"${offline[@]}" env/bin/samesong demo --json | grep -c '"verdict": "cover"' | grep -qx 3
echo "The wheel runs the demo${offline:+ with no network}."
