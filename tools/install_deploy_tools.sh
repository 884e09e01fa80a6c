#!/bin/sh
# Installs what the deployment checks run. `programs` goes into .tools, and `image` comes from Debian.
set -eu
cd "$(dirname "$0")/.."

case "$1" in
programs)
    command -v micromamba >/dev/null || { echo "Install micromamba: it fetches Kubernetes, etcd and Compose." >&2; exit 1; }
    micromamba create -q -y -p "$PWD/.tools/deploy" -c conda-forge \
        'kubernetes-server=1.34' 'kubernetes-client=1.34' etcd docker-compose
    # Only this program of Debian's package, which would also start a server.
    packages=$(mktemp -d)
    apt-get update -qq
    (cd "$packages" && { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus; })
    dpkg-deb --extract "$packages"/*.deb "$packages"
    install "$packages/usr/bin/promtool" .tools/deploy/bin
    rm -r "$packages"
    ;;
image)
    [ "$(id -u)" = 0 ] || { echo "Run this as root: debootstrap and buildah's chroot need it." >&2; exit 1; }
    command -v buildah >/dev/null && command -v debootstrap >/dev/null && exit
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends buildah debootstrap
    ;;
esac
