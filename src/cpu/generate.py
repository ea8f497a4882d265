"""Writes the C source of the steps that the wheel ships, and the tables that list them. The build runs it."""

import argparse
import importlib
import json
import sys
import types
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def load(module: str) -> types.ModuleType:
    """From this checkout, under a private name: an editable install of another may have captured `rowwise`."""
    if "_rowwise_build" not in sys.modules:
        sys.modules["_rowwise_build"] = package = types.ModuleType("_rowwise_build")
        package.__path__ = [str(ROOT / "rowwise")]
    return importlib.import_module(f"_rowwise_build.{module}")


def loaded_files() -> list[Path]:
    modules = (module for name, module in sys.modules.items() if name.startswith("_rowwise_build."))
    return [Path(module.__file__) for module in modules]


def write(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that it is not compiled again."""
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--isas", nargs="+", required=True)
    parser.add_argument("--fused-builtins", choices=("true", "false"), required=True)
    parser.add_argument("--index", type=Path, required=True, help="the tables that all ISAs share")
    parser.add_argument("--sources", type=Path, required=True, help="the record by which a checkout is checked")
    parser.add_argument("--depfile", type=Path, required=True)
    parser.add_argument("--shards", type=Path, nargs="+", required=True, help="the steps, to be built for each ISA")
    options = parser.parse_args()

    # Loaded first, so that it brings in only what turns a step into C. The rest just decides which steps are shipped.
    codegen = load("cpu.codegen.source")
    sources = loaded_files() + [path for kind in ("c", "h", "pyx", "pxd") for path in ROOT.glob(f"src/cpu/*/*.{kind}")]
    write(options.sources, json.dumps(load("cpu.sources").record(ROOT, sources)))

    shipped = load("shipped.steps")
    found = [*shipped.one_op_steps(), *shipped.fold_steps()]
    found += shipped.builtin_steps() if options.fused_builtins == "true" else []
    steps = {step.key: step for step in found}
    names = {f"RW_FOR_ISA(rw_step{number})": step for number, step in enumerate(steps.values())}

    by_key = {step.key: name for name, step in names.items()}
    by_key |= {step.key: f"RW_FOR_ISA({step.key})" for step in shipped.fixed_steps()}
    by_key |= {step.outline: by_key[step.key] for step in found if getattr(step, "outline", "")}
    keys = sorted(by_key)
    symbols = [by_key[key] for key in keys]

    table = "".join(f"rw_step {name};\n" for name in symbols)
    table += f"rw_step *const RW_FOR_ISA(rw_steps)[] = {{{', '.join(symbols)}}};\n"
    for number, shard in enumerate(options.shards):
        own = dict(list(names.items())[number :: len(options.shards)])
        write(shard, f'#include "movers.h"\n{codegen.source_file(own)}\n{"" if number else table}')

    index = ['#include "movers.h"', *(f"extern const rw_isa rw_isa_{isa};" for isa in options.isas)]
    index.append(f"const rw_isa *const rw_isas[] = {{{''.join(f'&rw_isa_{isa}, ' for isa in options.isas)}NULL}};")
    index.append(f"const int rw_step_count = {len(keys)};")
    index += ["const char *const rw_step_keys[] = {", *(f"  {json.dumps(key)}," for key in keys), "};\n"]
    write(options.index, "\n".join(index))

    read = (path.as_posix().replace(" ", "\\ ") for path in {*sources, *loaded_files()})
    options.depfile.write_text(f"{options.index.as_posix()}: {' '.join(read)}\n", "utf-8")


if __name__ == "__main__":
    main()
