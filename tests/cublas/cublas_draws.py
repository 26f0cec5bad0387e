"""Draws calls, valid and invalid, and holds the library to cuBLAS's documented status and to NumPy's result.

cublas_draws.py FAMILY FIRST COUNT prints each call's name and status. NVIDIA's library may lack a call that Dirk has.
It also leaves a few mistakes unchecked, with undefined results, and so those are in cublas_cases.py instead.
"""

import os
import sys
import traceback

import numpy as np
from cublas_calls import (
    COMPUTE,
    FAST_TF32,
    INVALID_VALUE,
    NOT_SUPPORTED,
    PREFIXES,
    SUCCESS,
    TYPES,
    Matrices,
    Memory,
    call,
    create,
    cuda,
    layout_of,
    matmul,
    operated,
    operation_of,
    scalar,
    succeed,
    whole_numbers,
)

handle, light_handle = create("Create_v2"), create("LtCreate")
USUAL = ("f32", "f64", "cf32", "cf64")
MIXED = [
    ("f16", "f16", "f16"),
    ("f16", "f16", "f32"),
    ("f16", "f32", "f32"),
    ("bf16", "bf16", "f32"),
    ("bf16", "f32", "f32"),
    ("s8", "s32", "s32"),
    ("s8", "f32", "f32"),
]


class Draw:
    def __init__(self, seed):
        self.seed, self.random = seed, np.random.default_rng(seed)
        self.is_on_device = self.chance(0.3)
        self.spoils = self.chance(0.2)
        self.is_aligned = self.chance(0.3)  # NVIDIA's library has some kernels only for such matrices
        succeed("SetPointerMode_v2", handle, int(self.is_on_device))

    def chance(self, odds):
        return self.random.random() < odds

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def size(self):
        if self.is_aligned:
            return self.pick(16, 32)
        return 0 if self.chance(0.03) else self.pick(1, 2, 5, 8, 16, 19, 35)

    def positive_size(self):
        return self.size() + (not self.is_aligned)

    def factor(self, kind):
        value = self.pick(0, 1, 1, 2, -1, -2) + (self.pick(0, 1j, -2j) if kind.startswith("c") else 0)
        return value, scalar(value, kind, self.is_on_device)

    def matrices(self, kind, batches, rows, columns, operation=0):
        rows, columns = (columns, rows) if operation else (rows, columns)
        values = whole_numbers(self.random, kind, batches, rows, columns)
        padding, gap = (self.pick(0, 16), 0) if self.is_aligned else (self.pick(0, 0, 3), self.pick(0, 5))
        matrices = Matrices(values, kind, max(rows, 1) + padding, gap=gap)
        return Matrices(values, kind, matrices.ld, gap=-matrices.stride % 16) if self.is_aligned else matrices

    def vectors(self, kind, batches, length):
        step = self.pick(1, 1, 3, -1, -2)
        return Matrices(whole_numbers(self.random, kind, batches, length, 1), kind, row_step=step), step

    def run(self, name, args, bad_values, output, expected, error=0.0):
        """`args` is in the function's order. If this draw is to be invalid, one of them takes its bad value."""
        name += self.pick("", "_64")
        if self.spoils:
            spoilt = self.pick(*bad_values)
            args, expected = {**args, spoilt: bad_values[spoilt]}, output.values
        status = call(name, handle, *args.values())
        if status != NOT_SUPPORTED:
            assert status == (INVALID_VALUE if self.spoils else SUCCESS), f"cublas{name} gave {status} for {args}"
            output.check(expected, error)
        return name, status


def operand(name, matrices, form, has_type=False, ld=None):
    return {
        name: matrices.pointers() if form == "Batched" else matrices,
        **({f"{name}_type": TYPES[matrices.kind]} if has_type else {}),
        f"ld{name}": matrices.ld if ld is None else ld,
        **({f"stride_{name}": matrices.stride} if form == "StridedBatched" else {}),
    }


def short_lds(**matrices):
    return {f"ld{name}": x.values.shape[1] - 1 for name, x in matrices.items()}


def gemm(draw):
    form, is_ex = draw.pick("", "Batched", "StridedBatched"), draw.chance(0.5)
    inputs, output, scale = draw.pick(*[(kind,) * 3 for kind in USUAL], *(MIXED if is_ex else MIXED[:1]))
    m, n, k, batches = draw.size(), draw.size(), draw.size(), draw.pick(0, 1, 2, 3, 3) if form else 1
    transa, transb = draw.pick(0, 1, 2), draw.pick(0, 1, 2)
    a, b = draw.matrices(inputs, batches, m, k, transa), draw.matrices(inputs, batches, k, n, transb)
    c = draw.matrices(output, batches, m, n)
    (alpha, alpha_address), (beta, beta_address) = draw.factor(scale), draw.factor(scale)
    args = {"transa": transa, "transb": transb, "m": m, "n": n, "k": k, "alpha": alpha_address}
    args |= operand("a", a, form, is_ex) | operand("b", b, form, is_ex) | {"beta": beta_address}
    args |= operand("c", c, form, is_ex) | ({"batches": batches} if form else {})
    bad = {"transa": 5, "transb": -1, "m": -1, "n": -1, "k": -1, **short_lds(a=a, b=b, c=c)} | (
        {"batches": -1} if form and not is_ex else {}
    )
    if is_ex:
        name = f"Gemm{form}Ex"
        args |= {
            "compute": FAST_TF32 if inputs == "f32" and draw.chance(0.5) else COMPUTE[scale],
            "algorithm": draw.pick(-1, 99),
        }
    else:
        has_3m = inputs == "cf32" or (inputs == "cf64" and not form)
        name = PREFIXES[inputs] + "gemm" + ("3m" if has_3m and draw.chance(0.4) else "") + form
        name += "_v2" if name.endswith("gemm") and inputs != "f16" else ""
    return draw.run(
        name, args, bad, c, alpha * operated(a.values, transa) @ operated(b.values, transb) + beta * c.values
    )


def gemv(draw):
    form = draw.pick("", "Batched", "StridedBatched")
    mixed = {"HSH": ("f16", "f16"), "HSS": ("f16", "f32"), "TST": ("bf16", "bf16"), "TSS": ("bf16", "f32")}
    kinds = {PREFIXES[kind]: (kind, kind) for kind in USUAL} | (mixed if form else {})
    prefix = draw.pick(*kinds)
    inputs, output = kinds[prefix]
    m, n, batches, trans = draw.size(), draw.size(), draw.pick(1, 3) if form else 1, draw.pick(0, 1, 2)
    a = draw.matrices(inputs, batches, m, n)
    (x, incx), (y, incy) = (
        draw.vectors(inputs, batches, m if trans else n),
        draw.vectors(output, batches, n if trans else m),
    )
    (alpha, alpha_address), (beta, beta_address) = (draw.factor("f32" if prefix in mixed else inputs) for _ in "ab")
    if draw.chance(0.1):  # cuBLAS then repeats the first element, although its manual forbids it
        x, incx = Matrices(x.values[:, :1] + 0 * x.values, inputs, row_step=0), 0
    has_negative_size, draw.spoils = draw.spoils, False  # which it takes for none
    m = -1 if has_negative_size else m
    args = (
        {"trans": trans, "m": m, "n": n, "alpha": alpha_address}
        | operand("a", a, form)
        | operand("x", x, form, ld=incx)
    )
    args |= {"beta": beta_address} | operand("y", y, form, ld=incy) | ({"batches": batches} if form else {})
    expected = alpha * operated(a.values, trans) @ x.values + beta * y.values if m > 0 and n else y.values
    return draw.run(f"{prefix}gemv{form or '_v2'}", args, {}, y, expected)


def update(draw):
    kind = draw.pick(*USUAL)
    is_hermitian, form = kind.startswith("c") and draw.chance(0.6), draw.pick("rk_v2", "r2k_v2", "rkx")
    flip, real = (2, kind[1:]) if is_hermitian else (1, kind)
    n, k, uplo, trans = draw.size(), draw.positive_size(), draw.pick(0, 1), draw.pick(0, flip)
    a, b, c = draw.matrices(kind, 1, n, k, trans), draw.matrices(kind, 1, n, k, trans), draw.matrices(kind, 1, n, n)
    (alpha, alpha_address), (beta, beta_address) = draw.factor(real if form == "rk_v2" else kind), draw.factor(real)
    args = {"uplo": uplo, "trans": trans, "n": n, "k": k, "alpha": alpha_address} | operand("a", a, "")
    args |= ({} if form == "rk_v2" else operand("b", b, "")) | {"beta": beta_address} | operand("c", c, "")
    product = alpha * operated(a.values, trans) @ operated(operated((a if form == "rk_v2" else b).values, trans), flip)
    full = product + (operated(product, flip) if form == "r2k_v2" else 0) + beta * c.values
    if is_hermitian and alpha == 0 and beta == 1:  # BLAS may then leave the diagonal's imaginary parts, or clear them
        return update(draw)
    if is_hermitian:
        full = np.where(np.eye(n, dtype=bool), full.real, full)
    written = np.tri(n, dtype=bool).T if uplo else np.tri(n, dtype=bool)
    bad = {"uplo": 4, "n": -1, "k": -1, "trans": 9, **short_lds(a=a, c=c)}
    return draw.run(
        PREFIXES[kind] + ("he" if is_hermitian else "sy") + form, args, bad, c, np.where(written, full, c.values)
    )


def triangle_of(values, uplo, diag=0):
    strict = np.triu(values, 1) if uplo else np.tril(values, -1)
    return strict, np.eye(values.shape[-1]) * (1 if diag else values)


def structured(draw):
    kind = draw.pick(*USUAL)
    routine = draw.pick("symm", "trmm", *(["hemm"] if kind.startswith("c") else []))
    m, n, side, uplo, trans, diag = (
        draw.size(),
        draw.size(),
        draw.pick(0, 1),
        draw.pick(0, 1),
        draw.pick(0, 1, 2),
        draw.pick(0, 1),
    )
    a, b = draw.matrices(kind, 1, *[n if side else m] * 2), draw.matrices(kind, 1, m, n)
    c = b if routine == "trmm" and draw.chance(0.5) else draw.matrices(kind, 1, m, n)
    (alpha, alpha_address), (beta, beta_address) = draw.factor(kind), draw.factor(kind)
    strict, diagonal = triangle_of(a.values, uplo, diag and routine == "trmm")
    args = {"side": side, "uplo": uplo} | ({"trans": trans, "diag": diag} if routine == "trmm" else {})
    args |= {"m": m, "n": n, "alpha": alpha_address} | operand("a", a, "") | operand("b", b, "")
    if routine == "trmm":
        full, beta = operated(strict + diagonal, trans), 0
    else:
        full = strict + (operated(strict, 2) + diagonal.real if routine == "hemm" else operated(strict, 1) + diagonal)
        args["beta"] = beta_address
    expected = alpha * (b.values @ full if side else full @ b.values) + beta * c.values
    bad = {"side": 2, "uplo": 4, "m": -1, "n": -1, **short_lds(a=a, c=c)}
    return draw.run(f"{PREFIXES[kind]}{routine}_v2", args | operand("c", c, ""), bad, c, expected)


def solve(draw):
    kind, form = draw.pick(*USUAL), draw.pick("", "Batched")
    m, n, batches = draw.size(), draw.size(), draw.pick(0, 1, 3, 3) if form else 1
    side, uplo, trans, diag = draw.pick(0, 1), draw.pick(0, 1), draw.pick(0, 1, 2), draw.pick(0, 1)
    order, (alpha, alpha_address) = n if side else m, draw.factor(kind)
    values = whole_numbers(draw.random, kind, batches, order, order) / 64 + 2 * np.eye(order)
    a, b = Matrices(values, kind, order + 2), draw.matrices(kind, batches, m, n)
    inverse = np.linalg.inv(operated(sum(triangle_of(a.values, uplo, diag)), trans))
    args = {"side": side, "uplo": uplo, "trans": trans, "diag": diag, "m": m, "n": n, "alpha": alpha_address}
    args |= operand("a", a, form) | operand("b", b, form) | ({"batches": batches} if form else {})
    expected = alpha * (b.values @ inverse if side else inverse @ b.values)
    bad = {"side": 2, "uplo": 4, "diag": 2, "m": -1, **short_lds(a=a, b=b)}
    return draw.run(f"{PREFIXES[kind]}trsm{form or '_v2'}", args, bad, b, expected, 2e-5 if "32" in kind else 1e-13)


def elementwise(draw):
    kind, m, n, transa, transb = draw.pick(*USUAL), draw.size(), draw.size(), draw.pick(0, 1, 2), draw.pick(0, 1, 2)
    c = draw.matrices(kind, 1, m, n)
    if draw.chance(0.4):
        side, a = draw.pick(0, 1), draw.matrices(kind, 1, m, n)
        x, incx = draw.vectors(kind, 1, n if side else m)
        args = {"side": side, "m": m, "n": n} | operand("a", a, "") | operand("x", x, "", ld=incx) | operand("c", c, "")
        bad = {"side": 2, "m": -1, **short_lds(a=a, c=c)}
        return draw.run(f"{PREFIXES[kind]}dgmm", args, bad, c, a.values * operated(x.values, side))
    a = c if not transa and draw.chance(0.5) else draw.matrices(kind, 1, m, n, transa)
    b = draw.matrices(kind, 1, m, n, transb)
    (alpha, alpha_address), (beta, beta_address) = draw.factor(kind), draw.factor(kind)
    args = {"transa": transa, "transb": transb, "m": m, "n": n, "alpha": alpha_address} | operand("a", a, "")
    args |= {"beta": beta_address} | operand("b", b, "") | operand("c", c, "")
    expected = alpha * operated(a.values, transa) + beta * operated(b.values, transb)
    return draw.run(f"{PREFIXES[kind]}geam", args, {"n": -1, "transb": 4, **short_lds(a=a, b=b, c=c)}, c, expected)


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def mask_of(flags):
    """A ReLU's mask of up to 128 rows, as bytes. Those past the last row are not written."""
    return np.packbits(flags, axis=1, bitorder="little").view(np.int8).astype(float)


EPILOGUES = {
    "": 1,
    "bias": 4,
    "relu": 2,
    "relu bias": 6,
    "gelu": 32,
    "gelu bias": 36,
    "relu aux": 130,
    "relu aux bias": 134,
    "gelu aux": 160,
    "gelu aux bias": 164,
    "drelu": 136,
    "drelu bgrad": 152,
    "dgelu": 192,
    "dgelu bgrad": 208,
    "bgrada": 256,
    "bgradb": 512,
}


def light_matmul(draw):
    epilogue = list(EPILOGUES)[draw.seed % len(EPILOGUES)]  # they take turns, so that a short run has them all
    words = epilogue.split()
    kinds = [("f32",) * 3, ("f64",) * 3, *MIXED[:5]] + ([] if words else [("cf32",) * 3, ("cf64",) * 3, MIXED[5]])
    inputs, output, scale = draw.pick(*kinds)
    m, n, k, batches, transa, transb = (
        draw.positive_size(),
        draw.positive_size(),
        draw.positive_size(),
        draw.pick(1, 2),
        draw.pick(0, 1),
        draw.pick(0, 1),
    )
    m += m == 1 and epilogue == "drelu bgrad"  # with one row, cuBLASLt 13.1 can give a wrong result
    a, b = draw.matrices(inputs, batches, m, k, transa), draw.matrices(inputs, batches, k, n, transb)
    c = draw.matrices(output, batches, m, n)
    d = c if draw.chance(0.5) else draw.matrices(output, batches, m, n)
    if "drelu" in words and d is not c:  # NVIDIA's kernels then write D with C's strides
        d = Matrices(d.values, output, c.ld, gap=c.stride - Matrices(d.values, output, c.ld).stride)
    (alpha, alpha_address), (beta, beta_address) = draw.factor(scale), draw.factor(scale)
    attributes = {
        "transa": transa,
        "transb": transb,
        "pointer_mode": int(draw.is_on_device),
        "epilogue": EPILOGUES[epilogue],
    }
    left, right = operated(a.values, transa), operated(b.values, transb)
    x, error, checks = alpha * left @ right + beta * c.values, 0.0, []
    if any(word.startswith("b") for word in words):
        bias = draw.matrices(output, batches, n if epilogue == "bgradb" else m, 1)
        attributes |= {"bias": bias, "bias_stride": bias.stride}
        x = x + bias.values if "bias" in words else x
    if "aux" in words or epilogue.startswith("d"):
        flags = draw.random.random(x.shape) < 0.5
        is_mask, given = "relu" in epilogue, whole_numbers(draw.random, output, *x.shape, most=12) / 4
        aux = Matrices(mask_of(flags), "s8", 16) if is_mask else Matrices(given, output, 40)
        aux = Matrices(aux.values, aux.kind, aux.ld, gap=-aux.stride % 16)
        attributes |= {"aux": aux, "aux_ld": 128 if is_mask else 40, "aux_stride": aux.stride * (8 if is_mask else 1)}
        if "aux" in words:
            checks.append((aux, mask_of(x >= 0) if is_mask else x))
    if "gelu" in epilogue:  # 16 bits may round x before the activation
        error = (np.abs(x) + 1e-3) * {"f16": 2.0**-10, "bf16": 2.0**-7, "f32": 1e-5, "f64": 1e-8}[output]
        x = x * (gelu(given + 1e-5) - gelu(given - 1e-5)) / 2e-5 if "dgelu" in words else gelu(x)
    elif "relu" in epilogue:
        x = x * (flags if "drelu" in words else x > 0)
    layouts = [layout_of(each) for each in (a, b, c, d)]
    if draw.spoils:
        layouts[0] = layout_of(draw.matrices(inputs, batches, m, k + 1, transa))
    operation = operation_of(COMPUTE[scale], scale, **attributes)
    status = matmul(light_handle, operation, alpha_address, beta_address, (a, b, c, d), layouts)
    assert status in (NOT_SUPPORTED, INVALID_VALUE if draw.spoils else SUCCESS), f"{status} for {attributes}"
    if status == SUCCESS:
        d.check(x, error)
        for matrices, expected in checks:
            matrices.check(expected)
        if "bgrad" in epilogue:
            summed = {"bgrada": left, "bgradb": operated(right, 1)}.get(epilogue, x)
            bias.check(
                summed.sum(2, keepdims=True),
                2 * (error + 0 * summed).sum(2, keepdims=True)
                + (2.0**-8 * np.abs(x).sum(2, keepdims=True) if output == "bf16" and summed is x else 0),
            )
    return f"LtMatmul/{epilogue.replace(' ', '_')}", status


def grouped(draw):
    inputs, output, scale = draw.pick(("f32",) * 3, ("f64",) * 3, MIXED[1], MIXED[3])
    is_wide, is_ex = draw.chance(0.5), inputs != scale or draw.chance(0.3)
    succeed("SetPointerMode_v2", handle, 0)
    groups, draw.is_aligned = [], True  # or NVIDIA's kernels fault
    for _ in range(3):
        m, n, k, size, transa, transb = (
            draw.size(),
            draw.size(),
            draw.size(),
            draw.pick(0, 1, 2),
            draw.pick(0, 1),
            draw.pick(0, 1),
        )
        a, b, c = (
            draw.matrices(inputs, size, m, k, transa),
            draw.matrices(inputs, size, k, n, transb),
            draw.matrices(output, size, m, n),
        )
        groups.append((transa, transb, m, n, k, draw.pick(1, -2), a, b, draw.pick(0, 3), c, size))
    transa, transb, m, n, k, alpha, a, b, beta, c, sizes = zip(*groups, strict=True)

    def integers(values):
        return np.array(values, np.int64 if is_wide else np.int32).ctypes

    def operands(matrices):
        addresses = Memory(np.concatenate([x.pointers().items for x in matrices]))
        return [addresses, *([TYPES[matrices[0].kind]] if is_ex else []), integers([x.ld for x in matrices])]

    name = ("GemmGroupedBatchedEx" if is_ex else f"{PREFIXES[inputs]}gemmGroupedBatched") + "_64" * is_wide
    shapes = [np.array(x, np.int32).ctypes for x in (transa, transb)] + [
        integers(x) for x in (m, n, (*k[:2], -1) if draw.spoils else k)
    ]
    args = [
        *shapes,
        scalar(alpha, scale),
        *operands(a),
        *operands(b),
        scalar(beta, scale),
        *operands(c),
        3,
        integers(sizes),
    ]
    status = call(name, handle, *args, COMPUTE[scale])
    assert status == (INVALID_VALUE if draw.spoils else SUCCESS), f"cublas{name} gave {status}"
    for transa, transb, _, _, _, alpha, a, b, beta, c, _ in groups:
        product = operated(a.values, transa) @ operated(b.values, transb)
        c.check(c.values if draw.spoils else alpha * product + beta * c.values)
    return name, status


if __name__ == "__main__":
    family, first, count = globals()[sys.argv[1]], int(sys.argv[2]), int(sys.argv[3])
    failures = 0
    for seed in range(first, first + count):
        print(seed, end=" ", flush=True)
        try:
            print(*family(Draw(seed)))
        except AssertionError:
            if cuda.cuCtxSynchronize() and not failures:  # A kernel has faulted, so only a new process can go on.
                print("fault", flush=True)
                os.execv(sys.executable, [sys.executable, *sys.argv[:2], str(seed + 1), str(first + count - seed - 1)])
            failures += 1
            print("failed")
            print(f"seed {seed}:", traceback.format_exc(limit=-2), file=sys.stderr)
    sys.exit(failures > 0)
