#!/usr/bin/env bash
# Builds the image with buildah and runs the demo in it. It needs no container engine and pulls no image:
# the base is a minimal Debian, kept in .tools.
set -euo pipefail
cd "$(dirname "$0")/.."
debian=$PWD/.tools/debian
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
export BUILDAH_ISOLATION=chroot
buildah() { command buildah --storage-driver vfs --root "$work/storage" --runroot "$work/run" "$@"; }
fail() { echo "$1" >&2; exit 1; }

if [ ! -d "$debian" ]; then
    rm -rf --one-file-system "$debian.partial"
    debootstrap --variant=minbase --include=python3-venv,ca-certificates bookworm "$debian.partial" >/dev/null
    rm "$debian.partial"/var/cache/apt/archives/*.deb
    mv "$debian.partial" "$debian"
fi
base=$(buildah from scratch)
buildah copy --quiet "$base" "$debian" /
# The build trusts the authorities that the host trusts.
authorities=/etc/ssl/certs/ca-certificates.crt
buildah copy --quiet "$base" $authorities $authorities
buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin --env SSL_CERT_FILE=$authorities \
    --env PIP_CERT=$authorities "$base"
buildah commit --quiet --rm "$base" localhost/base >/dev/null

buildah build --pull-never --build-arg BASE=localhost/base --build-arg EXTRAS="${EXTRAS:-}" --tag localhost/samesong .

container=$(buildah from --pull-never localhost/samesong)
mapfile -t entrypoint < <(buildah inspect --format '{{range .OCIv1.Config.Entrypoint}}{{println .}}{{end}}' "$container" | grep .)
# As in the manifests, only /tmp can be written.
root=$(buildah mount "$container")
mounts=()
for folder in data etc opt usr var; do mounts+=(--volume "$root/$folder:/$folder:ro"); done
run() {
    rm -rf "$work/tmp"
    mkdir -m 1777 "$work/tmp"
    buildah run --cap-drop all "${mounts[@]}" --volume "$work/tmp:/tmp" "$container" -- "${entrypoint[@]}" "$@"
}

[ "$(run id -u)" = 10001 ] || fail "The image does not run as its own user."
run sh -c '! touch /data/file 2>/dev/null' || fail "The root file system can be written."
run samesong-service --help >/dev/null
[ "$(run samesong-probe 2>&1 | grep -c 'live | ready')" = 1 ] || fail "The probe does not run."

demo() {
    run env NUMBA_DEBUG_CACHE=1 "$@" samesong demo --json >"$work/demo"
    [ "$(grep -c '"verdict": "cover"' "$work/demo")" = 3 ] || fail "The demo did not find its three covers."
}
demo
grep -q 'data loaded' "$work/demo" && ! grep -q 'data saved' "$work/demo" || fail "The image's kernels were not used."
demo NUMBA_CPU_NAME=generic
grep -q 'data saved' "$work/demo" || fail "No kernels were compiled for another processor."
case "${EXTRAS:-}" in *transcribe*)
    run env HF_HUB_OFFLINE=1 python -c 'from samesong.ingest.job import Recipe; Recipe.of(True, (), None).require()' \
        || fail "The image needs the network to transcribe." ;;
esac
echo "The image ($(du -smx "$root" | cut -f1) MB) runs the demo as user 10001, writing only to /tmp."
