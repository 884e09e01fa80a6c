#!/usr/bin/env bash
# Fails unless everything in uv.lock has a wheel for each supported platform. It installs nothing.
set -euo pipefail
uv=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$uv" export --quiet --locked --no-hashes --no-emit-project --extra transcribe >"$work/requirements.txt"
for platform in {x86_64,aarch64}-{manylinux_2_28,apple-darwin}; do
    for python in 3.11 3.12 3.13 3.14; do
        [ "$platform $python" != "x86_64-apple-darwin 3.14" ] || continue  # ONNX Runtime has no wheel
        echo "$platform, Python $python"
        MACOSX_DEPLOYMENT_TARGET=14.0 "$uv" pip install --quiet --dry-run --no-deps --only-binary :all: \
            --target "$work/none" --python-platform "$platform" --python-version "$python" -r "$work/requirements.txt"
    done
done
