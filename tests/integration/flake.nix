# A flake with no nixpkgs. The test puts a static bash beside it.
{
  outputs = { self }:
    let
      system = "x86_64-linux";
      bash = builtins.path { path = ./tools; name = "tools"; };
      build = name: more: derivation ({ inherit name system; builder = "${bash}/bash"; } // more);
      greeter = words: build "greeter-1.2" {
        args = [ "-c" ''
          ${bash}/busybox mkdir -p $out/bin
          printf '#!${bash}/bash\necho %s\n' "${words}" >$out/bin/greet
          ${bash}/busybox chmod +x $out/bin/greet
        '' ];
      };
      greeting = greeter (builtins.readFile ./greeting);
    in
    {
      packages.${system} = {
        default = greeting;
        random = greeter "$SRANDOM";
        failing = build "failing" { args = [ "-c" "echo no luck; exit 1" ]; };
      };
      devShells.${system}.lab = build "lab" {
        outputs = [ "out" ];
        PATH = "${greeting}/bin";
        LAB = "vision";
        shellHook = "echo welcome; export HOOKED=$(cat greeting)";
      };
    };
}
