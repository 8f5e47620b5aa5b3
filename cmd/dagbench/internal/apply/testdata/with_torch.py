"""Makes CUDA graphs with PyTorch, and prints checksums of their results. The arguments name the functions to run."""

import sys
import zlib
from collections.abc import Callable, Iterable

import torch
import torch._inductor.config

Step = Callable[[], torch.Tensor]
LAUNCHES = 50


def checksum(tensors: Iterable[torch.Tensor]) -> int:
    return zlib.crc32(b"".join(t.detach().float().cpu().numpy().tobytes() for t in tensors))


def capture(step: Step, pool: object = None) -> tuple[torch.cuda.CUDAGraph, torch.Tensor]:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool):
        result = step()
    return graph, result


def replay(steps: list[Step], x: torch.Tensor, launches: int = LAUNCHES) -> None:
    """Captures the steps into one pool, and replays them in turn with new contents of x."""
    pool = torch.cuda.graph_pool_handle()
    graphs = [capture(step, pool) for step in steps]
    for _ in range(launches):
        x.normal_()
        for graph, result in graphs:
            graph.replay()
            print(checksum([result]))


def convolutions() -> None:
    """Runs branches of cuDNN's kernels, in both layouts."""
    x = torch.randn(1, 64, 28, 28, device="cuda").half()
    pairs = [[torch.nn.Conv2d(64, 64, k, padding=k // 2).cuda().half() for _ in range(2)] for k in (1, 3, 5, 7)]

    def step(y: torch.Tensor) -> torch.Tensor:
        with torch.no_grad():
            for _ in range(3):
                y = torch.stack([second(first(y).relu()).tanh() for first, second in pairs]).sum(0)
            return y

    replay([lambda: step(x), lambda: step(x.contiguous(memory_format=torch.channels_last))], x)


def training() -> None:
    """Trains a transformer's layer for 200 steps."""
    model = torch.nn.TransformerEncoderLayer(128, 4, 256, dropout=0.1, batch_first=True).cuda()
    optimizer = torch.optim.Adam(model.parameters(), capturable=True)
    x = torch.randn(4, 16, 128, device="cuda")

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        # The other kinds of attention add their gradients atomically, in no fixed order.
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            loss = (model(x) - x.flip(1)).square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    replay([step], x, launches=200)
    print(checksum(model.parameters()))


def operands() -> None:
    """Gives the libraries one tensor as an input and then as a result, and runs each gradient of a convolution."""
    x = torch.randn(4, 32, 32, 32, device="cuda")
    kinds = (torch.nn.Conv2d, torch.nn.ConvTranspose2d)
    layers = [kind(32, 32, k, padding=k // 2).cuda() for kind in kinds for k in (1, 3)]

    def step() -> torch.Tensor:
        y = x.sin().requires_grad_()
        loss = torch.stack([layer(y) for layer in layers]).square().mean()
        gradients = torch.autograd.grad(loss, [y, *(layer.weight for layer in layers)])
        a, b, c = (y.detach()[i].clone() for i in range(3))
        for _ in range(3):
            a.baddbmm_(b, c, alpha=0.1).tanh_()
            b[0].addmm_(a[1], b[1], alpha=0.1)
            torch.mul(a, b, out=c)
        return torch.cat([t.flatten() for t in (*gradients, a, b, c)])

    replay([step], x)


def tables() -> None:
    """Runs batched solves, for which PyTorch gives cuBLAS tables of pointers."""
    x = torch.randn(32, 8, 8, device="cuda")

    def step() -> torch.Tensor:
        matrices = [x.triu(1) * k + 9 * torch.eye(8, device="cuda") for k in range(4)]
        return torch.stack([torch.linalg.solve_triangular(a, x + 1, upper=True).sin() for a in matrices])

    replay([step], x)


def compiled() -> None:
    """Runs reduce-overhead mode, with several graphs in one pool: two sizes, and a break in each."""
    layers = [torch.nn.Linear(256, 256).cuda() for _ in range(4)]

    def model(x: torch.Tensor) -> torch.Tensor:
        x = torch.stack([layer(layer(x).softmax(-1)).tanh() for layer in layers]).sum(0)
        torch._dynamo.graph_break()
        return torch.cat([layer(x.relu()).cos() for layer in layers])

    # Inductor would give all the branches one tensor, which leaves nothing to move.
    torch._inductor.config.allow_buffer_reuse = False
    step = torch.compile(model, mode="reduce-overhead", dynamic=False)
    with torch.no_grad():
        for launch in range(2 * LAUNCHES):
            torch.compiler.cudagraph_mark_step_begin()
            print(checksum([step(torch.randn(8 << launch % 2, 256, device="cuda"))]))


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    for name in sys.argv[1:]:
        globals()[name]()
