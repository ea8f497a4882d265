"""Static estimates of the GPU's speed, from each kernel's sm_90 machine code and its plan. It needs no GPU.

machine_code    compiles a kernel, and reads its instructions, registers and spills
integers        says what the instructions that steer a kernel compute
walk            follows a block's threads through the instructions, and counts what they issue and move
estimate        turns those counts into a ceiling
plans           makes the plans to estimate
targets         holds what the estimates must show
"""
