"""Cases for torch_operations.py out of the sample inputs that PyTorch keeps for its own tests."""

import functools

import torch
from torch.utils._pytree import tree_leaves
from torch_cases import CASES, TYPES, Case

SAMPLES_OF_EACH = 6


def tensors_in(*trees):
    return [each for each in tree_leaves(trees) if torch.is_tensor(each)]


def compute(operation, x):
    backward = operation.supports_autograd and x.dtype in operation.supported_backward_dtypes(x.device)
    samples, outputs = list(operation.sample_inputs(x.device, x.dtype, requires_grad=backward)), []
    for sample in samples[:: -(len(samples) // SAMPLES_OF_EACH or 1)][:SAMPLES_OF_EACH]:
        results = tensors_in(operation(sample.input, *sample.args, **sample.kwargs))
        results = [each.to_dense() for each in results]
        leaves = [each for each in tensors_in(sample.input, sample.args, sample.kwargs) if each.requires_grad]
        if leaves and (roots := [each for each in results if each.requires_grad]):
            slopes = [x.data(each.numel(), dtype=each.dtype).view(each.shape) for each in roots]
            results += tensors_in(torch.autograd.grad(roots, leaves, slopes, allow_unused=True))
        outputs += [each.detach().to_dense().resolve_neg().clone() for each in results]
    return outputs


def load(types, device):
    """Adds the cases, and returns their names. The import starts CUDA, and needs the package expecttest."""
    from torch.testing._internal.common_methods_invocations import op_db

    added = {
        f"{operation.full_name}:{name}": Case(functools.partial(compute, operation), TYPES[name], True)
        for name in types
        for operation in op_db
        if operation.supports_dtype(TYPES[name], device)
    }
    CASES.update(added)
    return list(added)
