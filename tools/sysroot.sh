#!/bin/bash
# sysroot.sh DIRECTORY: installs conda-forge's glibc 2.28 there, for the tests of older systems.
set -euo pipefail
if [ -d "$1/x86_64-conda-linux-gnu/sysroot" ]; then
	exit
elif [ "$(uname -m)" = x86_64 ] && command -v micromamba >/dev/null; then
	micromamba create --quiet --yes --prefix "$(realpath -m "$1")" --channel conda-forge sysroot_linux-64=2.28
else
	echo "Without micromamba on x86-64 there is no glibc 2.28, and its tests are skipped."
fi
