#!/bin/bash
# deps.sh GROUP...: installs the Debian packages of those groups that are missing.
set -euo pipefail

declare -A groups=(
	[build]="gcc binutils libc6-dev libelf-dev libdw-dev libiberty-dev libexpat1-dev zlib1g-dev libzstd-dev liblzma-dev
		libzydis-dev"
	[check]="bats python3 g++ xz-utils procps"
	# Other compilers and profilers, and the programs that read our exports. Without one, its tests
	# are skipped.
	[consumers]="clang gfortran libc6-dbg linux-perf strace nodejs default-jdk-headless golang-go valgrind
		graphviz libdevel-nytprof-perl chromium firefox-esr qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
		musl-tools libclang-rt-dev pkgconf groff-base git debhelper dpkg-dev duktape-dev
		dwz libunwind8 libunwind-14 libomp-dev libdebuginfod1 libjemalloc2 libtcmalloc-minimal4 libmimalloc2.0"
	[bench]="python3 g++ time linux-perf duktape-dev valgrind lua5.4 sqlite3 ripgrep xz-utils zstd
		postgresql redis-server redis-tools nlohmann-json3-dev heaptrack clang ffmpeg pandoc
		perl ruby php-cli jq mawk libxml2-utils gawk zsh tcl8.6 guile-3.0 cmake m4 bc git libc6-dbg"
	[guests]="mmdebstrap debian-archive-keyring e2fsprogs cpio python3"
	[lint]="python3 clang clang-format clang-tidy libclang-rt-dev shellcheck libcjson-dev nlohmann-json3-dev"
)

wanted=()
for group; do
	read -rd '' -a packages <<<"${groups[$group]}" || true
	wanted+=("${packages[@]}")
done

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
	echo "This is not a Debian system, so nothing is installed. prof needs the like of: ${wanted[*]}"
	exit
fi

missing=()
for package in "${wanted[@]}"; do
	dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null || missing+=("$package")
done
if [ ${#missing[@]} = 0 ]; then
	echo "All the packages needed are installed."
	exit
fi

echo "Installing: ${missing[*]}"
as_root=(env DEBIAN_FRONTEND=noninteractive)
[ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get -qq update
"${as_root[@]}" apt-get -qq install -y --no-install-recommends "${missing[@]}"
