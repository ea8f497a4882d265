"""The GPU target: CUDA C++ generated from the IR, compiled by NVRTC and launched through cuda.core.

Importing it touches neither cuda.core nor the driver.

    planner, plan               choose a kernel and its launches; they need no GPU
    access, addresses, states   write what every kernel has: its operands, and the states of its monoids
    vectors/                    kernels that only fold and map, 16 bytes at a time
    strips/                     kernels that need whole rows in memory: to sort, scan, scatter or loop
    nvrtc, device, launch       compile, load and launch a plan
    memory                      allocates, and frees when that is safe
    copied                      runs NumPy arrays
    ragged                      lays out the launches for groups
    target                      is the way in
"""
