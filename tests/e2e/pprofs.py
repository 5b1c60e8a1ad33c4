"""A pprof profile, as `go tool pprof` reads it."""

import re
from collections import Counter


def lines_in(location):
    return [(name, int(line)) for name, line in re.findall(r"(?m)^ *(.*) \S*:(\d+) s=0", location)]


class Pprof:
    def __init__(self, lab, path):
        reader = lab.start("go", "tool", "pprof", "-raw", path)
        assert (reader.wait(), reader.err) == (0, "")
        self.text = reader.out
        self.head, samples, locations, mappings = re.split(
            r"(?m)^(?:Samples:|Locations|Mappings)\n", self.text)
        self.measures = samples.split("\n")[0].replace("[dflt]", "").split()
        self.mappings = mappings.splitlines()
        self.locations = {
            id: {"address": int(address, 16), "mapping": mapping, "lines": lines_in(text)}
            for id, address, mapping, text in re.findall(
                r"(?m)^ *(\d+): (0x\w+) (?:M=(\d+) )?(.*\n(?: {13}.*\n)*)", locations)}
        self.samples = [
            {**dict(zip(self.measures, map(int, values.split()))), "labels": labels,
             "addresses": tuple(self.locations[id]["address"] for id in ids.split()),
             "frames": [line for id in ids.split() for line in self.locations[id]["lines"]]}
            for values, ids, labels in re.findall(
                r"(?m)^([-\d ]+): ([\d ]*)\n((?: {16}[a-z].*\n)*)", samples)]

    def sum(self, measure, function=None):
        return sum(sample[measure] for sample in self.samples
                   if not function or function in dict(sample["frames"]))

    def by_addresses(self, measure):
        """Summed as Alloy does, which knows a stack by its addresses and its labels."""
        sums = Counter()
        for sample in self.samples:
            sums[sample["addresses"], sample["labels"]] += sample[measure]
        return sums
