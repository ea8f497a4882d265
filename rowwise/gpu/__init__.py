"""The GPU target: CUDA C++ generated from the IR, compiled by NVRTC and launched through cuda.core.

Importing it touches neither cuda.core nor the driver.

    access, footprint, tiers    decide how a request is dealt out to threads
    addresses, states, lower    write the kernel
    plan                        puts those together; it needs no GPU
    nvrtc, device, launch       compile, load and launch a plan
    copied                      runs NumPy arrays
    target                      is the way in
"""
