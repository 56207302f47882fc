#!/bin/sh
# Makes a Debian package of the tree that `make install PREFIX=/usr` left in ROOT. For `make deb`.
#
#     SOURCE_DATE_EPOCH=N packaging/deb.sh VERSION ROOT FOLDER
set -eu
umask 022

version=$1 root=$(realpath "$2") folder=$3
maintainer="${DEBFULLNAME:-The tank authors} <${DEBEMAIL:-tank@maintainer.invalid}>"
docs=$root/usr/share/doc/tank

chmod 755 "$root"
strip --remove-section=.comment --remove-section=.note "$root/usr/bin/tank"
gzip -9n "$root/usr/share/man/man1/tank.1"
mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"

gzip -9n >"$docs/changelog.gz" <<END
tank ($version) unstable; urgency=medium

  * Release $version.

 -- $maintainer  $(date -uR -d "@$SOURCE_DATE_EPOCH")
END

# The static libraries' notices are those of the very packages that were linked. An MLIR that is
# not Debian's has only its lines in NOTICE.
{
  cat LICENSE
  echo
  cat packaging/NOTICE
  printf '\nThe Apache License 2.0 is in /usr/share/common-licenses/Apache-2.0.\n'
} >"$docs/copyright"
for package in libmlir-22-dev glslang-dev spirv-tools; do
  notice=/usr/share/doc/$package/copyright
  [ -e "$notice" ] || continue
  install -D -m 644 "$notice" "$docs/notices/$package"
  echo "The full notices of $package are in notices/$package." >>"$docs/copyright"
done

# dpkg-shlibdeps works only beside a debian/control.
mkdir "$root/DEBIAN" "$root/debian"
touch "$root/debian/control"
libraries=$(cd "$root" && dpkg-shlibdeps -O usr/bin/tank)
rm -r "$root/debian"

escape() { printf '%s\n' "$1" | sed 's/[\\/&]/\\&/g'; }
sed -e "s/@VERSION@/$version/" \
  -e "s/@ARCHITECTURE@/$(dpkg --print-architecture)/" \
  -e "s/@MAINTAINER@/$(escape "$maintainer")/" \
  -e "s/@SIZE@/$(du -sk --apparent-size "$root/usr" | cut -f1)/" \
  -e "s/@LIBRARIES@/${libraries#*=}/" \
  packaging/control.in >"$root/DEBIAN/control"
(cd "$root" && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$root" "$folder"
