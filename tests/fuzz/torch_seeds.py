"""The seeds that PyTorch writes."""

import json
import re
import warnings
from collections import OrderedDict

import torch
from torch.export import Dim

from fuzz.seeds import bundle, unzip, written
from support import pt2
from support.aten_cases import FAMILIES, cases, module_of


def saved(value, zipped=False, protocol=2):
    options = {"_use_new_zipfile_serialization": zipped, "pickle_protocol": protocol}
    return written(lambda file: torch.save(value, file, **options))


def state_dicts():
    base = torch.arange(12.0).reshape(3, 4)
    annotated = torch.ones(2)
    annotated.note = torch.Size([2])
    views = OrderedDict(w=torch.nn.Parameter(base), view=base.T[1:], step=3, rate=0.5)
    odd = {"wide": torch.ones(1).expand(2, 3), "none": torch.ones(0), "annotated": annotated}
    for value in (views, odd):
        yield saved(value)
        yield saved(value, protocol=4)
        yield (data := saved(value, zipped=True))
        yield bundle(unzip(data))
    yield bundle(unzip(saved({"u16": torch.ones(2, dtype=torch.uint16)}, zipped=True)))


def trimmed(value):
    """Without the members that tank does not read, which would only take up mutations."""
    unread = {"device", "layout", "requires_grad", "kind", "stack_trace", "torch_fn", "from_node"}
    if isinstance(value, dict):
        return {key: trimmed(item) for key, item in value.items() if key not in unread}
    return [trimmed(item) for item in value] if isinstance(value, list) else value


def members_of(program):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        files = unzip(written(lambda file: torch.export.save(program, file)))
    members = {
        "a/" + path.split("/", 1)[1]: trimmed(json.loads(data)) if ".json" in path else data
        for path, data in files.items()
        if re.search("/(models|data)/", path)
    }
    members[SAMPLES] = saved(program.example_inputs)
    return members


MODEL, SAMPLES = "a/models/model.json", "a/data/sample_inputs/model.pt"


def names_in(value):
    return set(re.findall(r'"(?:name|as_name)": "(\w+)"', json.dumps(value)))


def unsized(declared):
    """As if the data decided its sizes, so that a changed argument need not agree with them."""
    return {**declared, "sizes": [{} for _ in declared["sizes"]]}


def slices(program):
    """A program for each op and form of its arguments, of that node and those that it needs."""
    members, seen = members_of(program), set()
    whole = members[MODEL]["graph_module"]
    graph, specs = whole["graph"], whole["signature"]["input_specs"]
    users = [spec for spec in specs if "user_input" in spec]
    uses = [
        (node, names_in(node["outputs"]), names_in([item["arg"] for item in node["inputs"]]))
        for node in graph["nodes"]
    ]
    for last, (node, needed, _) in enumerate(uses):
        form = (node["target"], *((item["name"], *item["arg"]) for item in node["inputs"]))
        outputs = [{"as_tensor": {"name": n}} for n in sorted(needed & {*graph["tensor_values"]})]
        if re.search("embedding_bag|attention", node["target"]):
            outputs = node["outputs"][:1]  # tank gives no others.
        # What a mask selects has a size that the data decides, and may not be an output.
        is_selection = "as_expr" in json.dumps(
            [graph["tensor_values"][name] for name in names_in(outputs)]
        )
        if form in seen or not outputs or is_selection:
            continue
        seen.add(form)
        nodes = []
        for earlier, made, read in uses[last::-1]:
            if made & needed:
                nodes.insert(0, {**earlier, "metadata": {}})
                needed = needed | made | read
        values = {name: meta for name, meta in graph["tensor_values"].items() if name in needed}
        values |= {name: unsized(values[name]) for name in names_in(outputs)}
        signature = {
            "input_specs": [spec for spec in specs if names_in(spec) & needed],
            "output_specs": [{"user_output": {}} for _ in outputs],
        }
        body = {"nodes": nodes, "outputs": outputs, "tensor_values": values}
        module = {"graph": body, "signature": signature}
        samples = zip(users, program.example_inputs[0], strict=True)
        yield {
            **{path: data for path, data in members.items() if path.endswith("json")},
            **{
                path: data
                for path, data in members.items()
                if len(signature["input_specs"]) > sum(s in users for s in signature["input_specs"])
            },
            MODEL: {"schema_version": members[MODEL]["schema_version"], "graph_module": module},
            SAMPLES: saved([tensor for spec, tensor in samples if names_in(spec) & needed]),
        }


def whole_programs():
    """What a slice lacks: weights, dynamic sizes, subgraphs and named outputs."""
    linear, x = torch.nn.Linear(3, 2), torch.randn(4, 3)
    batch = Dim("batch", max=64)
    models = [
        (lambda x: {"y": linear(x).relu() + torch.tensor([1.0, 2.0])}, linear),
        (lambda x: torch.cat([x, x[1:]]).view(-1).cumsum(0) * x.shape[0],),
        (lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)),),
        (torch.no_grad()(lambda x: x.clone().add_(1).T @ x),),
    ]
    for parts, size in zip(models, [batch, Dim.AUTO, None, 2 * batch], strict=True):
        yield pt2.export(pt2.Function(*parts), (x,), dynamic={"args": ({0: size},)})


def programs():
    for program in whole_programs():
        yield bundle(members_of(program))
    for family in FAMILIES:
        yield from map(bundle, slices(pt2.export(*module_of(cases(family)))))
