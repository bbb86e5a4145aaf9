"""Combine fragments into whole sources, each disguised in a way that keeps its meaning."""

import random
import re
from typing import NamedTuple

from differential import fragments

COMMENTS = [" /* } __align__(64) { */ ", ' /* " */ ', " // it's ; }\n", " \\\n", "\n"]


class Source(NamedTuple):
    kernel: str
    text: str
    headers: dict[str, str]
    count: int
    is_doubtful: bool


def generate(seed):
    rng = random.Random(seed)
    is_doubtful = seed % 20 == 19
    chosen = [
        fragments.DEVICE[seed % len(fragments.DEVICE)],
        fragments.record(rng),
        rng.choice([fragments.record, fragments.mathematics, fragments.platform])(rng),
        fragments.shadows(rng),
        *rng.sample(fragments.HOST, rng.randint(0, 2)),
    ]
    if is_doubtful:
        chosen[0] = fragments.DOUBTFUL[seed // 20 % len(fragments.DOUBTFUL)]
    rng.shuffle(chosen)
    includes = {name for fragment in chosen for name in fragment.includes.split()}
    parts, headers, values = [f"#include <{name}>\n" for name in sorted(includes)], {}, []
    for index, fragment in enumerate(chosen):
        suffix = f"_{seed}_{index}"
        text = _disguised(rng, fragment, suffix, headers)
        parts.append(text.replace("@", suffix) + rng.choice(["\n", " "]))
        values += [value.replace("@", suffix) for value in fragment.values]
    stores = "".join(f"  out[{i}] = {value};\n" for i, value in enumerate([*values, "__LINE__"]))
    kernel = f"store_{seed}"
    parts.append(f'extern "C" __global__ void {kernel}(double *out) {{\n{stores}}}\n')
    if rng.random() < 0.3:
        parts.append(f"int main() {{ {kernel}<<<1, 1>>>(0); return cudaDeviceSynchronize(); }}\n")
    return Source(kernel, "".join(parts), headers, len(values) + 1, is_doubtful)


def _disguised(rng, fragment, suffix, headers):
    text = fragment.text
    if "\n" not in text and "'" not in text:
        way = rng.randrange(5)
        if way == 0:
            text = f"\n#define ALL@ {text}\nALL@"
        elif way == 1:
            text = f"\n#define SAME@(...) __VA_ARGS__\nSAME@({text})"
        elif way == 2:
            text = re.sub(r'("[^"]*")| ', lambda space: space[1] or rng.choice(COMMENTS), text)
    way = rng.randrange(7)
    if way == 0 and not fragment.is_global:
        text = f"namespace space@ {{ {text}\n}} using namespace space@;"
    elif way == 1:
        text = f"\n#if __CUDA_ARCH__ < 100\n}} {{ {{\n#elif defined(__CUDACC__)\n{text}\n#endif\n"
    elif way in (2, 3):
        name = f"part{suffix}.h"
        # GCC takes two headers with the same text for one, under `#pragma once`.
        headers[name] = f"#pragma once // {name}\n{text}\n".replace("@", suffix)
        again = f'#define NAME@ "{name}"\n#include NAME@' if way == 2 else f"#include <{name}>"
        text = f'\n{again}\n#include "{name}"\n'
    return text
