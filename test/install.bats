#!/usr/bin/env bats
# Building and installing from the tarball and as a Debian package.
# bats file_tags=plain-only
load lib/common

setup_file() {
	unset MAKEFLAGS MAKELEVEL B BUILD
	make -s -C "$ROOT" dist B="$BATS_FILE_TMPDIR"
	tar -xzf "$BATS_FILE_TMPDIR"/prof-*.tar.gz -C "$BATS_FILE_TMPDIR"
	SOURCE=$(echo "$BATS_FILE_TMPDIR"/prof-*/)
	export SOURCE
}

# works PREFIX: the README's three commands, and -lprof, as a user who is not root.
works() {
	local work as_user=()
	work=$(mktemp -d)
	cp -a "$1" "$work/moved"
	cat "$ROOT"/demo/{main,primes}.c >"$work/prog.c"
	cp "$ROOT/demo/primes.h" "$work"
	chmod -R a+rwX "$work"
	[ "$(id -u)" != 0 ] || as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	run "${as_user[@]}" env -i -C "$work" PATH="$work/moved/bin:/usr/bin:/bin" sh -ec '
		cc -O2 -p prog.c && prof-record --calls ./a.out && prof -g -m mon.out a.out
		command -v pkg-config || exit 0
		export PKG_CONFIG_PATH=$(dirname $(find moved -name libprof.pc))
		echo "#include <prof.h>" >>prog.c
		cc -O2 -p -Wl,--as-needed prog.c $(pkg-config --cflags --libs libprof)
		rm mon.out
		LD_LIBRARY_PATH=$PKG_CONFIG_PATH/.. ./a.out
		prof --counts | grep -q chain_length'
	rm -rf "$work"
	same "$status" 0
	grep -E ' 1000000 +[0-9.]+  chain_length' <<<"$output"
}

@test "the Debian package has the manual, completion and headers, and works" {
	need dpkg-buildpackage dh
	(cd "$SOURCE" && DEB_BUILD_OPTIONS="noopt nostrip" DEB_CFLAGS_APPEND=-g0 dpkg-buildpackage --build=binary --no-sign >/dev/null)
	dpkg-deb -x "$BATS_FILE_TMPDIR"/prof_*.deb root
	ls root/usr/{share/man/man1/prof-diff.1.gz,share/bash-completion/completions/prof,include/prof.h}
	works root/usr
}

@test "the tarball builds, runs its demo, and installs a tree that can be moved and removed" {
	# If the package was built, its objects are in that folder, and were compiled from this tarball.
	local make=(make -s -C "$SOURCE" -j"$(nproc)" B=build/debian CFLAGS=-O0)
	has "$("${make[@]}" demo)" is_prime
	"${make[@]}" install DESTDIR="$PWD/stage" PREFIX=/opt/prof
	works stage/opt/prof
	"${make[@]}" uninstall DESTDIR="$PWD/stage" PREFIX=/opt/prof
	same "$(find stage ! -type d)" ""
}
