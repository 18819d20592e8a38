# A lock as a closure, with no nixpkgs and no network: the lock's own Debian is the only toolset.
#
# The text of this folder reaches the store paths, and so is part of packjob's layer format.
#
# `order` is the path of a JSON file with these fields:
#   system    Nix's name for the platform
#   debian    { name, path }: the locked Debian packages, as a folder
#   loader    the dynamic loader's path within that folder
#   parts     [ { name, path, sha256 } ]: Python with conda's packages, and then each wheel,
#             as archives of their installed files
{ order }:

let
  inherit (builtins) fromJSON readFile;
  locked = fromJSON (readFile order);

  debian = builtins.path { inherit (locked.debian) name path; };
  loader = "${debian}/${locked.loader}";
  libraries = dirOf loader;

  # Debian's programs look for their loader in /lib, which a build does not have.
  run = name: script: inputs: derivation (inputs // {
    inherit name debian loader libraries;
    inherit (locked) system;
    builder = loader;
    args = [
      "--library-path" libraries "${debian}/usr/bin/bash" "-euo" "pipefail"
      "-c" (readFile ./tools.sh + readFile script)
    ];
    preferLocalBuild = true;
    allowSubstitutes = false;
  });

  package = { name, path, sha256 }: run name ./package.sh {
    archive = builtins.path { inherit path sha256; name = "${name}.tar.gz"; recursive = false; };
  };

  packages = map package locked.parts;
in
run "packjob-root" ./root.sh {
  inherit packages;
  python = builtins.head packages;
}
