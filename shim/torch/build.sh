# shellcheck shell=sh disable=SC2154
# Read by build-adapter. $library is libtorch_cpu.

version_part() {
    sed -n "s/^#define TORCH_VERSION_$1 //p" "$headers/torch/csrc/api/include/torch/version.h" \
        "$headers/torch/headeronly/version.h" | head -n 1
}

# Only the headers that came with this very library will do: others would crash the job.
find_headers() {
    headers=${library%/*/*}/include
    case $library in /usr/lib/*-linux-gnu/*) headers=/usr/include ;; esac
    [ -f "$headers/ATen/record_function.h" ] ||
        fail "its headers are not in $headers; install libtorch-dev, or the whole PyTorch package"
}

build() {
    find_headers
    version=$(version_part MAJOR).$(version_part MINOR).$(version_part PATCH)
    case $version in
    0.* | 1.?.* | 1.1[012].*) fail "version $version is too old; install PyTorch 1.13 or later" ;;
    1.* | 2.?.*) standard=c++17 ;;
    *) standard=c++20 ;;
    esac
    for c10 in "${library%/*}"/libc10.so*; do :; done
    new_abi=0
    if grep -qa __cxx11 "$c10"; then new_abi=1; fi
    # How a Python tensor holds its at::Tensor. Without that, parameters get no names.
    holder=$(sed -n 's/^ *\(.*at::Tensor.*\) cdata;$/\1/p' \
        "$headers/torch/csrc/autograd/python_variable.h")
    # One translation unit: PyTorch's headers take most of the time. For the access to private
    # members, see nested.hpp.
    compile c++ -std="$standard" -fno-access-control -D_GLIBCXX_USE_CXX11_ABI="$new_abi" \
        ${holder:+"-DOPSUM_TENSOR_HOLDER=$holder"} \
        -DOPSUM_TORCH_VERSION="\"$version\"" -I"$headers" -o "$1" \
        "$sources/shim/torch/adapter.cpp" -x none "$library" "$c10" -ldl
}
