#!/bin/sh
# Part of enter.sh: selects the node's GPU devices and drivers, in any sandbox.
# shellcheck disable=SC2154,SC2034 # the parts of enter.sh share their variables

# NVIDIA's libraries for computing, video, graphics and OptiX, and WSL's. They must match the
# kernel's module, so they come from the node. The loaders, such as libEGL, belong in the image.
DRIVER_LIBRARIES='libcuda(debugger)?\.so|libnvidia-|libnv(cuvid|optix)\.so|lib\w+_nvidia\.so|libdxcore'
# These tell the loaders of EGL and Vulkan about the driver.
DRIVER_MANIFESTS='/usr/share/glvnd/egl_vendor.d/*nvidia*.json /usr/share/vulkan/icd.d/nvidia*.json
    /etc/vulkan/icd.d/nvidia*.json /usr/share/egl/egl_external_platform.d/*nvidia*.json'

find_driver() {
    # CUDA would load this module on first use, through a setuid program that a sandbox disables.
    if [ -e /dev/nvidiactl ] && [ ! -e /dev/nvidia-uvm ] && has_any nvidia-modprobe; then
        nvidia-modprobe -u -c=0 >&2 || :
    fi
    driver=$(ldconfig -p | grep -E "^\s($DRIVER_LIBRARIES).*(x86-64|AArch64)" | sort -s -u -k 1,1)
    for path in $DRIVER_MANIFESTS; do
        [ -r "$path" ] || continue
        mkdir -p -- "$private/driver${path%/*}"
        sed 's|\("library_path" *: *"\)[^"]*/|\1|' "$path" >"$private/driver$path"
    done
}

each_gpu_bind() { # ACTION
    for path in /dev/nvidia* /dev/dxg /dev/kfd; do
        [ ! -e "$path" ] || "$1" "$path" "$path" dev
    done
    if [ -d /dev/dri ] && { [ -e /dev/kfd ] || [ -n "$driver" ]; }; then "$1" /dev/dri /dev/dri dev; fi
    for path in /usr/lib/wsl /usr/share/nvidia/nvoptix.bin; do
        [ ! -e "$path" ] || "$1" "$path" "$path" ro
    done
    for path in $DRIVER_MANIFESTS; do
        [ ! -e "$private/driver$path" ] || "$1" "$private/driver$path" "$path" ro
    done
    for name in nvidia-smi nvidia-cuda-mps-control nvidia-cuda-mps-server; do
        if path=$(PATH=$PATH:/usr/lib/wsl/lib command -v $name); then
            "$1" "$path" "/usr/local/bin/$name" ro
        fi
    done
    each_driver_library "$1" /usr/local/nvidia/lib64
    # Programs from nixpkgs look here.
    [ ! -d "$root/nix" ] || each_driver_library "$1" /run/opengl-driver/lib
}

each_driver_library() { # ACTION FOLDER
    while read -r name path; do
        [ -z "$name" ] || "$1" "${path#*=> }" "$2/$name" ro
    done <<END
$driver
END
}
