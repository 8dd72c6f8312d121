"""A pretend GPU: PyTorch's PrivateUse1 backend, with the CPU's numbers and CUDA's rules on mixing devices.

Importing this registers it for good, and that must come before the process's first backward pass.
"""

from functools import partial

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("pretend")
torch.pretend.get_amp_supported_dtype = lambda: [torch.bfloat16, torch.float16]
DEVICE = torch.device("pretend", 0)

COPIES = ("copy_", "_to_copy", "_copy_from")
INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")
FACTORIES = "empty.memory_format empty_strided arange arange.start arange.start_step linspace eye eye.m randperm"


class PretendTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda = True

    def __new__(cls, host):
        layout = host.shape, host.stride(), host.storage_offset()
        with torch.inference_mode(host.is_inference()):
            tensor = torch.Tensor._make_wrapper_subclass(cls, *layout, dtype=host.dtype, device=DEVICE)
        tensor.host = host
        return tensor

    def __repr__(self):
        return f"PretendTensor({self.host})"

    def untyped_storage(self):
        return self.host.untyped_storage()

    def tolist(self):
        return self.host.tolist()

    @classmethod
    def __torch_dispatch__(cls, operator, types, args, kwargs):
        if (composite := operator.decompose(*args, **kwargs)) is not NotImplemented:
            return composite  # Inference mode skips the step that would have decomposed it.
        return return_and_correct_aliasing(operator, args, kwargs, run_on_host(operator, *args, **kwargs))


def run_on_host(operator, *args, **kwargs):
    check_devices(operator.overloadpacket.__name__, args, kwargs)
    stays = kwargs.get("device", DEVICE).type == DEVICE.type
    args, kwargs = tree_map_only(PretendTensor, lambda tensor: tensor.host, (args, kwargs))
    result = operator(*args, **kwargs | ({"device": torch.device("cpu")} if "device" in kwargs else {}))
    return tree_map_only(torch.Tensor, PretendTensor, result) if stays else result


def check_devices(name, args, kwargs):
    """Only a copy, a scalar, or the indices into a tensor on the device may be on the CPU."""
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"{name}: a generator on the CPU cannot draw on the device")
    operands = () if name in COPIES else (args[0], args[2:]) if name in INDEXING else (args, kwargs)
    if any(torch.is_tensor(each) and each.is_cpu and each.ndim for each in tree_leaves(operands)):
        raise RuntimeError(f"{name}: expected all tensors to be on the same device")


# These have no operand on the device to dispatch on, or run with dispatch to Python turned off.
library = torch.library.Library("aten", "IMPL", "PrivateUse1")
for name in [*FACTORIES.split(), "_local_scalar_dense"]:
    packet, _, overload = name.partition(".")
    library.impl(name, partial(run_on_host, getattr(getattr(torch.ops.aten, packet), overload or "default")))
library.impl("_copy_from", lambda source, target, non_blocking=False: (target.host.copy_(source), target)[1])
