#!/bin/sh
mkdir -p build && cc -shared -fPIC -o build/libkernels.so src/kernels.c
