// The kernels of the tools that prepare Criteo's days.

export const preparingKernels = {};
