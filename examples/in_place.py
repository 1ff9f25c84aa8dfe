"""Runs a Cubist kernel in place on PyTorch tensors: python3 in_place.py build/lib/libin_place.so"""

import ctypes
import sys

import torch

library = ctypes.CDLL(sys.argv[1])
library.softsign_in_place.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
library.softsign_in_place.restype = ctypes.c_char_p
python = ctypes.pythonapi
python.PyCapsule_GetPointer.argtypes = [ctypes.py_object, ctypes.c_char_p]
python.PyCapsule_GetPointer.restype = ctypes.c_void_p
python.PyCapsule_SetName.argtypes = [ctypes.py_object, ctypes.c_char_p]
TAKEN = b"used_dltensor"  # DLPack's way to say that the capsule no longer owns the tensor


def softsign_(x: torch.Tensor) -> None:
    capsule = torch.utils.dlpack.to_dlpack(x)
    tensor = python.PyCapsule_GetPointer(capsule, b"dltensor")
    python.PyCapsule_SetName(capsule, TAKEN)
    stream = torch.cuda.current_stream(x.device).cuda_stream if x.is_cuda else None
    if error := library.softsign_in_place(tensor, stream):
        raise RuntimeError(error.decode())


def main() -> None:
    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        for dtype in torch.float32, torch.bfloat16:
            x = torch.randn(1000, 300, device=device, dtype=dtype)
            expected = x.clone()
            expected[:, 1::2] = torch.nn.functional.softsign(x[:, 1::2].float())
            softsign_(x[:, 1::2].T)
            torch.testing.assert_close(x, expected)
            print(f"{device}, {dtype}: right")


if __name__ == "__main__":
    main()
