"""The table of PyTorch operations that torch_operations.py runs.

A case is an expression in `x`, which makes its inputs: see `Inputs`. Whatever has a gradient is also run
backward. The slowest to compile come first.
"""

import functools
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

TYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "bool": torch.bool,
    "c64": torch.complex64,
    "c128": torch.complex128,
}
# Many blocks of every vector width, and a last one that is not full.
ROWS, COLUMNS = 257, 520
LONG = 300_007
IMAGES, VOLUMES = (4, 16, 33, 40), (2, 8, 9, 17, 20)


class Inputs:
    """Makes tensors on the CPU from the case's name, so that no kernel has a part in them."""

    def __init__(self, name, dtype, device):
        self.dtype, self.device, self.leaves = dtype, device, []
        self.random = torch.Generator().manual_seed(zlib.crc32(name.encode()))

    def data(self, *shape, dtype=None, then=lambda values: values):
        shape, dtype = shape or (ROWS, COLUMNS), dtype or self.dtype
        if dtype.is_floating_point or dtype.is_complex:
            wide = dtype if dtype.is_complex or dtype == torch.float64 else torch.float32
            values = torch.randn(shape, dtype=wide, generator=self.random)
        elif dtype == torch.bool:
            values = torch.randint(2, shape, generator=self.random)
        else:
            values = torch.randint(
                torch.iinfo(dtype).min, torch.iinfo(dtype).max, shape, generator=self.random
            )
        return then(values).to(dtype).to(self.device)

    def __call__(self, *shape, **options):
        """Normally distributed, or any integer. The gradient is taken with respect to these."""
        tensor = self.data(*shape, **options)
        if tensor.is_floating_point() or tensor.is_complex():
            self.leaves.append(tensor.requires_grad_())
        return tensor

    def positive(self, *shape):
        return self(*shape, then=lambda values: values.abs() + 0.25)

    def fraction(self, *shape):
        return self(*shape, then=torch.sigmoid)

    def odd(self, *shape):
        return self(*shape, then=lambda values: values % 101 | 1)

    def whole(self, *shape):
        """Small whole numbers, which repeat, and whose sums are the same in any order."""
        return self(*shape, then=lambda v: v.round() if v.is_floating_point() else v % 7)

    def wild(self, *shape):
        """Of all magnitudes, with zeros, infinities and NaNs."""
        special = torch.tensor([0.0, -0.0, 1, -1, torch.inf, -torch.inf, torch.nan, 1e-40, 6e-8, 65504])

        def spread(values):
            values *= 2.0 ** torch.randint(-24, 24, values.shape, generator=self.random)
            values.view(-1)[: len(special)] = special
            return values

        return self(*shape, then=spread)

    def index(self, limit, *shape, dtype=torch.int64):
        return torch.randint(limit, shape, dtype=dtype, generator=self.random).to(self.device)

    def mask(self, *shape):
        return self.data(*shape, dtype=torch.bool)

    def empty(self, *shape):
        return torch.empty(shape or (LONG,), dtype=self.dtype, device=self.device)


@dataclass
class Case:
    compute: Callable
    dtype: torch.dtype
    deterministic: bool  # PyTorch is asked for its deterministic algorithms


CASES = {}


def add(types, deterministic=True, **operations):
    for operation, compute in operations.items():
        for name in types.split():
            assert f"{operation}-{name}" not in CASES
            CASES[f"{operation}-{name}"] = Case(compute, TYPES[name], deterministic)


def add_functions(types, module, names, *makers):
    """Functions that need only tensors."""
    for name in names.split():
        add(types, **{name: lambda x, name=name: getattr(module, name)(*(make(x) for make in makers))})


plain, data, wild, positive = Inputs.__call__, Inputs.data, Inputs.wild, Inputs.positive


def attention(backend, width, batch=4, queries=256, keys=256, bias=False, **options):
    def compute(x):
        tensors = [x(batch, 16, length, width) for length in (queries, keys, keys)]
        mask = x(batch, 16, queries, keys) if bias else None
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(*tensors, mask, **options)

    return compute


flash = functools.partial(attention, SDPBackend.FLASH_ATTENTION)
efficient = functools.partial(attention, SDPBackend.EFFICIENT_ATTENTION)
add("f16 bf16", flash_64=flash(64), flash_128_causal=flash(128, is_causal=True))
add("f16", flash_32_dropout=flash(32, dropout_p=0.2), flash_96_ragged=flash(80, queries=250, keys=301))
add("bf16", flash_256=flash(256), flash_split=flash(64, batch=1, queries=16, keys=2048))
add("bf16", flash_64_causal_dropout=flash(64, is_causal=True, dropout_p=0.1))
add("f16 bf16 f32", efficient_64=efficient(64), efficient_128_causal=efficient(128, batch=1, is_causal=True))
add("f16", efficient_32_dropout=efficient(32, dropout_p=0.2))
add("bf16", efficient_256_bias=efficient(256, batch=1, queries=100, keys=136, bias=True))
add("bf16", False, flash_64_atomic=flash(64), efficient_64_atomic=efficient(64))
add("f32", math_attention=attention(SDPBackend.MATH, 32, batch=1, is_causal=True))


def int4_product(x, tiles, group):
    weights = torch._convert_weight_to_int4pack(x.data(256, 512, dtype=torch.uint8), tiles)
    return torch._weight_int4pack_mm(x.data(40, 1024), weights, group, x.data(1024 // group, 256, 2))


add("bf16", int4_mm_32=lambda x: int4_product(x, 2, 32), int4_mm_128=lambda x: int4_product(x, 8, 128))


def rowwise_product(x):
    left, right = (x.data(256, 256, dtype=torch.float8_e4m3fn) for _ in range(2))
    scales = (x.data(*shape, dtype=torch.float32) for shape in ((256, 1), (1, 256)))
    return torch._scaled_mm(left, right.t(), *scales, out_dtype=x.dtype)


# For sm_90, PyTorch picks kernels that an sm_80 build has no body for.
add(
    "bf16",
    hopper_rowwise_mm=rowwise_product,
    hopper_grouped_mm=lambda x: torch._grouped_mm(x.data(4, 64, 128), x.data(4, 96, 128).mT),
)

# Compiled by NVRTC as the program runs.
add_functions("f32", torch, "lgamma erfinv sinc", Inputs.fraction)
add_functions("f16", torch, "i0", plain)
add_functions("i32", torch, "gcd", plain, plain)
add_functions("c64", torch, "exp abs", plain)
add("f32", prod=lambda x: x.data(ROWS, 24).prod(1))

# Sorting and selecting.
add(
    "f16 f32 i64",
    sort_long=lambda x: x(LONG).sort(stable=True),
    sort_rows=lambda x: x().sort(descending=True, stable=True),
    topk_long=lambda x: x(2, LONG).topk(100),
    unique=lambda x: x.whole(LONG).detach().unique(return_inverse=True, return_counts=True),
)
add(
    "bf16 f64",
    sort_short=lambda x: x(4099, 20).sort(stable=True),
    sort_segments=lambda x: x(40, 5000).sort(stable=True),
    topk_rows=lambda x: x().topk(9),
    kthvalue=lambda x: x().kthvalue(77).values,
)
add(
    "f32 i32",
    median=lambda x: x.data().median(),
    mode=lambda x: x.whole().detach().mode().values,
    unique_consecutive=lambda x: x.whole(LONG).detach().unique_consecutive(return_counts=True),
    searchsorted=lambda x: torch.searchsorted(x.data(999, then=torch.msort), x.data()),
    isin=lambda x: torch.isin(x.whole().detach(), x.whole(3).detach()),
)
add("u8", sort_long=lambda x: x(LONG).sort(stable=True), unique_rows=lambda x: x.whole(999, 3).unique(dim=0))

# Reductions and scans.
add("f16 bf16 f32 f64 i32 bool c64", sum_all=lambda x: x(4 * LONG).sum())
add(
    "f16 bf16 f32 f64",
    sum_rows=lambda x: x().sum(1),
    mean_columns=lambda x: x(4099, 72).mean(0),
    var_mean=lambda x: torch.var_mean(x(), 1),
    norm_2=lambda x: torch.linalg.vector_norm(x(), dim=1),
)
add(
    "f16 f32 i64",
    max_rows=lambda x: x().max(1),
    amin=lambda x: x().amin(0),
    argmax=lambda x: x.data(LONG).argmax(),
    aminmax=lambda x: x.data(LONG).aminmax(),
    cummax=lambda x: x.data().cummax(1),
)
add(
    "bf16 f32",
    std_all=lambda x: x(LONG).std(),
    norm_3=lambda x: torch.linalg.vector_norm(x(), 3, dim=0),
    nansum=lambda x: x.wild().nansum(1),
    logsumexp=lambda x: x().logsumexp(1),
    cumprod=lambda x: x.data(ROWS, 24).cumprod(1),
    logcumsumexp=lambda x: x.data().logcumsumexp(1),
)
add("bool u8", any=lambda x: x(4099, 3).any(1), all=lambda x: x(3, 4099).all(0))
add("bool f32", count_nonzero=lambda x: x.data().count_nonzero(1), nonzero=lambda x: x.data().nonzero())
add("f16 f32 f64 i64 c64", cumsum_rows=lambda x: x().cumsum(1), cumsum_long=lambda x: x(LONG).cumsum(0))
add("bf16 i32", cumsum_columns=lambda x: x().cumsum(0))


def batch_norm(x, training=True, layout=torch.contiguous_format):
    mean, variance = x.data(16), x.data(16, then=torch.exp)
    images = x(*IMAGES).contiguous(memory_format=layout)
    return F.batch_norm(images, mean, variance, x(16), x(16), training), mean, variance


# Normalisation.
add(
    "f16 bf16 f32 f64",
    layer_norm=lambda x: F.layer_norm(x(), [COLUMNS], x(COLUMNS), x(COLUMNS)),
    batch_norm=batch_norm,
    softmax=lambda x: x().softmax(1),
    log_softmax_wide=lambda x: x(9, 32768).log_softmax(1),
)
add(
    "bf16 f32",
    layer_norm_odd=lambda x: F.layer_norm(x(2051, 77), [77], x(77), x(77)),
    rms_norm=lambda x: F.rms_norm(x(), [COLUMNS], x(COLUMNS)),
    group_norm=lambda x: F.group_norm(x(*IMAGES), 4, x(16), x(16)),
    batch_norm_channels_last=lambda x: batch_norm(x, layout=torch.channels_last),
    batch_norm_eval=lambda x: batch_norm(x, training=False),
    weight_norm=lambda x: torch._weight_norm(x(), x(ROWS, 1)),
    softmax_wide=lambda x: x(33, 4100).softmax(1),
    softmax_columns=lambda x: x().softmax(0),
    log_softmax=lambda x: x(4099, 10).log_softmax(1),
)
add("f16", softmax_to_float=lambda x: x().softmax(1, torch.float32))


def ctc_loss(x):
    return F.ctc_loss(x(50, 16, 20).log_softmax(2), x.index(19, 16, 12) + 1, [50] * 16, [12] * 16)


# Losses.
add("f16 bf16 f32", cross_entropy=lambda x: F.cross_entropy(x(), x.index(COLUMNS, ROWS), label_smoothing=0.1))
add_functions("f16 f32", F, "mse_loss smooth_l1_loss huber_loss", plain, plain)
add_functions("f32 f64", F, "binary_cross_entropy", Inputs.fraction, Inputs.fraction)
add_functions("bf16", F, "binary_cross_entropy_with_logits", plain, Inputs.fraction)
add(
    "f32",
    nll_loss_2d=lambda x: F.nll_loss(x(*IMAGES), x.index(16, 4, 33, 40), reduction="none"),
    kl_div=lambda x: F.kl_div(x(), x.fraction(), reduction="batchmean"),
    multi_margin_loss=lambda x: F.multi_margin_loss(x(), x.index(COLUMNS, ROWS)),
    ctc_loss=ctc_loss,
    cdist=lambda x: torch.cdist(x(99, 40), x(77, 40), 1.5),
    pdist=lambda x: F.pdist(x(99, 40)),
)


def resize(mode, shape=IMAGES, **options):
    return lambda x: F.interpolate(x(*shape), scale_factor=1.7, mode=mode, **options)


def with_cudnn(x):
    torch.backends.cudnn.enabled = True
    return F.conv2d(x(*IMAGES), x(32, 16, 3, 3), x(32))


# Images. Without cuDNN, a convolution is PyTorch's own kernels and cuBLAS.
add(
    "f16 f32",
    max_pool2d=lambda x: F.max_pool2d(x(*IMAGES), 3, 2, 1, return_indices=True),
    avg_pool2d=lambda x: F.avg_pool2d(x(*IMAGES), 3, 2, 1),
    adaptive_avg_pool2d=lambda x: F.adaptive_avg_pool2d(x(*IMAGES), 7),
    nearest=resize("nearest"),
    depthwise_conv=lambda x: F.conv2d(x(*IMAGES), x(16, 1, 3, 3), x(16), padding=1, groups=16),
    unfold=lambda x: F.unfold(x(*IMAGES), 3),
    constant_pad=lambda x: F.pad(x(*IMAGES), (1, 2, 3, 4), value=0.5),
    cudnn_conv=with_cudnn,
)
add(
    "bf16 f64",
    max_pool2d_channels_last=lambda x: F.max_pool2d(x(*IMAGES).to(memory_format=torch.channels_last), 2),
    avg_pool3d=lambda x: F.avg_pool3d(x(*VOLUMES), 2),
    adaptive_max_pool2d=lambda x: F.adaptive_max_pool2d(x(*IMAGES), (11, 10)),
    conv_transpose=lambda x: F.conv_transpose2d(x(*IMAGES), x(16, 4, 3, 3), stride=2),
)
add(
    "f16 f32",
    False,
    bilinear=resize("bilinear"),
    bicubic=resize("bicubic"),
    trilinear=resize("trilinear", VOLUMES),
    max_pool3d=lambda x: F.max_pool3d(x(*VOLUMES), 2),
    reflection_pad=lambda x: F.pad(x(*IMAGES), (1, 2, 3, 4), "reflect"),
    grid_sample=lambda x: F.grid_sample(x(*IMAGES), x(4, 30, 30, 2, then=torch.tanh), align_corners=False),
)
add(
    "f32",
    False,
    antialias=resize("bilinear", antialias=True),
    replication_pad=lambda x: F.pad(x(*IMAGES), (1, 2, 3, 4), "replicate"),
)
# The backward kernels of these add in any order, which must not hide the forward bits.
add(
    "bf16 f32",
    False,
    bilinear_forward=lambda x: F.interpolate(x.data(*IMAGES), (50, 61), mode="bilinear", align_corners=True),
    bicubic_forward=lambda x: F.interpolate(x.data(*IMAGES), (50, 61), mode="bicubic"),
)

# Indexing and copying.
add(
    "f16 f32 i64",
    index=lambda x: x()[x.index(ROWS, 300)],
    gather=lambda x: x().gather(1, x.index(COLUMNS, ROWS, 99)),
    index_select=lambda x: x().index_select(0, x.index(ROWS, 300)),
    masked_select=lambda x: x().masked_select(x.mask()),
    cat=lambda x: torch.cat([x(), x(ROWS, 8), x()], 1),
    where=lambda x: torch.where(x.mask(), x(), x()),
)
add(
    "bf16 u8 c128",
    transpose=lambda x: x().t().contiguous(),
    flip=lambda x: x().flip(0, 1),
    roll=lambda x: x().roll(5, 1),
    tril=lambda x: x().tril(3),
    masked_fill=lambda x: x().masked_fill(x.mask(), 2),
)
add(
    "bf16 f32",
    embedding=lambda x: F.embedding(x.index(ROWS, 300), x()),
    embedding_many=lambda x: F.embedding(x.index(ROWS, 5000), x(ROWS, 64)),
    embedding_bag=lambda x: F.embedding_bag(x.index(ROWS, 99, 7), x()),
    index_put=lambda x: x().index_put((x.index(ROWS, 300),), x(300, COLUMNS), accumulate=True),
    masked_scatter=lambda x: x().masked_scatter(x.mask(), x()),
    repeat_interleave=lambda x: x(999, 8).repeat_interleave(x.index(5, 999), 0),
)
add(
    "f16 bf16 f32 f64 i32",
    False,
    scatter_add=lambda x: x.whole().scatter_add(1, x.index(COLUMNS, ROWS, COLUMNS), x.whole()),
    index_add=lambda x: x.whole().index_add(0, x.index(ROWS, 300), x.whole(300, COLUMNS)),
)
add(
    "f16 f32 i8",
    False,
    scatter_max=lambda x: x.data().scatter_reduce(1, x.index(COLUMNS, ROWS, 99), x.data(), "amax"),
)
add(
    "f32",
    False,
    histc=lambda x: x.data().histc(50),
    cumsum_lookback=lambda x: x.whole(LONG).detach().cumsum(0),
)
add("i64", False, bincount=lambda x: x.index(999, LONG).bincount())
add("f32", sparse_coalesce=lambda x: x.whole().detach().to_sparse().t().coalesce().to_dense())


def optimise(kind, **options):
    def compute(x):
        weights = [x.data(size) for size in (LONG // 2, 4096, 77)]
        optimiser = kind(weights, lr=0.01, weight_decay=0.1, **options)
        for _ in range(2):
            for weight in weights:
                weight.grad = x.data(*weight.shape)
            optimiser.step()
        return weights

    return compute


def unscale(x):
    gradients, found = [x.wild().detach()], torch.zeros(1, device=x.device)
    torch._amp_foreach_non_finite_check_and_unscale_(gradients, found, x.data(1, dtype=torch.float32))
    return *gradients, found


# Optimisers.
add(
    "bf16 f32",
    adamw_fused=optimise(torch.optim.AdamW, fused=True),
    adam_foreach=optimise(torch.optim.Adam, foreach=True, amsgrad=True),
    sgd_fused=optimise(torch.optim.SGD, fused=True, momentum=0.9),
    rmsprop_foreach=optimise(torch.optim.RMSprop, foreach=True),
    foreach_norm=lambda x: torch._foreach_norm([x.data(LONG), x.data(77)]),
)
add("f16 f32", unscale=unscale)

# Random numbers.
add(
    "f16 f32 f64",
    uniform=lambda x: x.empty().uniform_(),
    normal=lambda x: x.empty().normal_(),
    dropout=lambda x: F.dropout(x(), 0.3),
)
add("i64 u8", random=lambda x: x.empty().random_(100), bernoulli=lambda x: x.empty().bernoulli_(0.3))
add("i64", randperm=lambda x: torch.randperm(LONG, device=x.device))
add(
    "f32",
    exponential=lambda x: x.empty().exponential_(),
    cauchy=lambda x: x.empty().cauchy_(),
    poisson=lambda x: torch.poisson(x.data(then=lambda values: values.abs() * 20)),
    gamma=lambda x: torch._standard_gamma(x.positive()),
    multinomial=lambda x: x.positive().multinomial(9, replacement=True),
)

# Products, which are cuBLAS's, and what surrounds them.
add("bf16 f32", linear=lambda x: F.linear(x(), x(96, COLUMNS), x(96)))
add(
    "f16 f32",
    lstm_cell=lambda x: torch.lstm_cell(x(64, 32), [x(64, 48), x(64, 48)], x(192, 32), x(192, 48)),
    gru_cell=lambda x: torch.gru_cell(x(64, 32), x(64, 48), x(144, 32), x(144, 48)),
)
add(
    "f32", rfft=lambda x: torch.fft.rfft(x(64, 512)), cross=lambda x: torch.linalg.cross(x(999, 3), x(999, 3))
)

# Elementwise.
add_functions("f16 bf16 f32 f64 i32 i64 u8 c64", torch, "add mul", plain, plain)
add_functions("f16 bf16 f32 f64", torch, "div", wild, wild)
add_functions("f16 bf16 f32 f64", torch, "exp tanh sigmoid sin", wild)
add_functions("f16 bf16 f32 f64", torch, "log sqrt rsqrt", positive)
add_functions("f16 bf16 f32", F, "relu gelu silu", plain)
add_functions("f16 f32", torch, "cos erf expm1 reciprocal abs neg floor round sign nan_to_num", wild)
add_functions("f32 f64", torch, "tan atan sinh asinh log1p log2 frac", wild)
add_functions("f32 f64", torch, "asin acos atanh logit", Inputs.fraction)
add_functions("f32 f64", torch, "atan2 hypot fmod remainder logaddexp", plain, plain)
add_functions("bf16 f32", F, "elu leaky_relu softplus mish hardswish hardtanh logsigmoid glu", plain)
add_functions("bf16 f32", torch, "pow xlogy", positive, positive)
add_functions("f16 f32", torch, "maximum copysign", wild, wild)
add_functions("bf16 f32", torch, "addcmul addcdiv lerp", plain, plain, positive)
add_functions("f16 f32 i64", torch, "lt eq", Inputs.whole, Inputs.whole)
add_functions("i8 i32 i64", torch, "floor_divide remainder", plain, Inputs.odd)
add_functions("i16 i64", torch, "bitwise_left_shift bitwise_right_shift", plain, Inputs.odd)
add_functions("i16 bool", torch, "bitwise_xor logical_and minimum", plain, plain)
add_functions("c64 c128", torch, "div", plain, plain)
add_functions("f32", torch, "polar nextafter", data, data)
add_functions("f32", torch, "frexp isfinite", data)
add(
    "f16 f32",
    add_broadcast=lambda x: x() + x(COLUMNS),
    add_unaligned=lambda x: x(LONG)[1:] + x(LONG)[:-1],
    mul_mixed=lambda x: x() * x(dtype=torch.float64),
    clamp=lambda x: x.wild().clamp(-1, 2),
    gelu_tanh=lambda x: F.gelu(x(), approximate="tanh"),
    cube=lambda x: x() ** 3,
    linspace=lambda x: torch.linspace(-3, 7, LONG, dtype=x.dtype, device=x.device),
)
add("i64 bf16", arange=lambda x: torch.arange(LONG, dtype=x.dtype, device=x.device))
add("f32 f64", to_half=lambda x: x.wild().half(), to_bfloat16=lambda x: x.wild().bfloat16())
add("bf16 f32", to_float8=lambda x: x.data().to(torch.float8_e4m3fn), to_int=lambda x: x.wild().int())
add("i64 u8 bool f16", to_float=lambda x: x().float())
add("f32", fake_quantize=lambda x: torch.fake_quantize_per_tensor_affine(x(), 0.02, 3, -128, 127))
