"""pprof, folded stacks and Massif, as their real readers see them."""

import gzip
import re
import struct
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
import recordings
from harness import ALLOCBPF, BUILT, MIB, PAGE, ROOT
from pprofs import Pprof
from recordings import (AWKWARD_FILE, AWKWARD_FUNCTIONS, AWKWARD_PROGRAM, AWKWARD_THREAD, ENDINGS, Recording,
                        record, writes)
from views import functions, through, total

awkward, mixed, studio = recordings.awkward, recordings.mixed, recordings.studio

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
JAVA = "/usr/lib/jvm/java-17-openjdk-amd64/bin/java"
MEASURES = {"alloc_objects/count": "total_count", "alloc_space/bytes": "total_bytes",
            "inuse_objects/count": "live_count", "inuse_space/bytes": "live_bytes"}
AWKWARD_PATH = AWKWARD_PROGRAM[1].replace("\\x0a", "\\012")  # as the kernel lists it


def read_with(lab, *reader):
    """What a reader prints, which must have no complaint."""
    process = lab.start(*reader)
    assert (process.wait(), process.err) == (0, "")
    return process.out


def number(text):
    return int(text.replace(",", ""))


def pprof_of(recording):
    return Pprof(recording.lab, recording.file("pb.gz"))


def flame_titles(recording):
    svg = read_with(recording.lab, "perl", FLAMEGRAPH, "--minwidth=0", recording.file("folded"))
    return [title.text for title in ElementTree.fromstring(svg).iterfind(".//{*}title")]


def flames(recording):
    """The sum of the boxes of each name."""
    widths = Counter()
    for title in flame_titles(recording):
        name, width = re.fullmatch(r"(.*) \(([\d,]+) samples, .*\)", title).groups()
        widths[name] += number(width)
    return widths


class Massif:
    """The moments that ms_print lists, each with its tree as (depth, bytes, text)."""

    def __init__(self, path, lab):
        self.text = read_with(lab, "ms_print", "--threshold=0", path)
        self.moments = []
        for line in self.text.splitlines():
            if figures := re.fullmatch(r" *\d+" + r" +([\d,]+)" * 5, line):
                columns = zip(("time", "total", "heap", "extra"), map(number, figures.groups()))
                self.moments.append(dict(columns, tree=[]))
            elif branch := re.fullmatch(r"([ |]*->)?[\d.]+% \(([\d,]+)B\) (.*)", line):
                self.moments[-1]["tree"].append((len(branch[1] or "") // 2, number(branch[2]), branch[3]))
        self.peak = self.moments[int(re.search(r"(\d+) \(peak\)", self.text)[1])]
        self.end = self.moments[-1]

    def assert_sound(self):
        times = [moment["time"] for moment in self.moments]
        assert times == sorted(times)
        for moment in self.moments:
            callers = Counter()
            for depth, size, text in reversed(moment["tree"]):
                assert callers.pop(depth + 1, size) == size, text
                callers[depth] += size
            assert not moment["tree"] or callers == {0: moment["heap"]}


def massif_of(recording):
    massif = Massif(recording.file("massif"), recording.lab)
    massif.assert_sound()
    return massif


def under(moment, text):
    return sum(size for _, size, line in moment["tree"] if text in line)


def assert_totals(recording, kind):
    view = recording.process[kind]
    pprof, massif = pprof_of(recording), massif_of(recording)
    older = sum(part["live_bytes"] for part in view.get("before_tracing", []))
    assert pprof.measures[:4] == list(MEASURES)
    for measure, key in MEASURES.items():
        assert pprof.sum(measure) == view[key] > 0
    assert flames(recording)["all"] == view["live_bytes"]
    assert massif.end["heap"] == view["live_bytes"] + older
    assert massif.peak["heap"] - under(massif.peak, "[mapped ") == view["peak_bytes"]
    return pprof, massif


def test_the_heap_is_carried_whole(mixed):
    pprof, massif = assert_totals(mixed, "heap")
    [kept] = through(mixed.process["heap"], "keep")
    assert [sample["frames"] for sample in pprof.samples if sample["inuse_space/bytes"] == 300000] == [
        [(frame["function"], frame["line"] or 0) for frame in kept["frames"]]]
    assert pprof.mappings[0].split()[2:4] == [kept["frames"][0]["module"], kept["frames"][0]["build_id"]]
    assert "PeriodType: space bytes" in pprof.head and "inuse_space/bytes[dflt]" in pprof.text
    assert ";main;play_[i];mixed;keep;inlined_[i] 300000\n" in mixed.file("folded").read_text()
    assert (under(massif.peak, ": spike (shapes.c:"), under(massif.end, ": spike ")) == (8 * MIB, 0)
    assert massif.peak["total"] == max(moment["total"] for moment in massif.moments)
    assert set() < {point["heap_bytes"] for point in mixed.process["timeline"]} <= {
        moment["heap"] for moment in massif.moments}


def test_cut_stacks_are_marked(mixed):
    assert pprof_of(mixed).sum("inuse_space/bytes", "[cut]") == 50000
    assert flames(mixed)["[cut]"] == 50000
    assert under(massif_of(mixed.again("--threshold", "0")).end, "[cut]") == 50000


def test_pages_of_a_running_process_have_resident_bytes(studio):
    target = studio.target(studio.folder / "shapes", "mixed", 1)
    studio.trace(target, "--view", "pages", *writes("running"))
    recording = Recording(studio, "running")
    pprof, massif = assert_totals(recording, "pages")
    assert pprof.sum("resident_space/bytes") == recording.process["pages"]["resident_bytes"] >= MIB
    assert under(massif.end, "[mapped before tracing]") > MIB


def test_a_saved_profile_gives_the_same_files(mixed):
    again = mixed.again()
    for ending in ("folded", "massif"):
        assert again.file(ending).read_text() == mixed.file(ending).read_text()
    assert pprof_of(again).text == pprof_of(mixed).text
    assert_totals(mixed.again("--view", "pages"), "pages")


@pytest.mark.parametrize("sort, key", [("count", "live_count"), ("total", "total_bytes"),
                                       ("peak", "peak_bytes"), ("temporary", "temporary_count")])
def test_folded_values_follow_the_sort(mixed, sort, key):
    assert flames(mixed.again("--sort", sort))["all"] == mixed.process["heap"][key]


def test_stacks_below_the_top_still_count(mixed):
    for ending, format in (("folded", "folded"), ("pb.gz", "pprof"), ("massif", "massif"), ("json", "json")):
        printer = mixed.lab.start(ALLOCBPF, "report", "-T", "1", "--format", format, mixed.file("allocbpf"))
        assert printer.wait() == 0
        printer.out_path.rename(mixed.lab.folder / f"top.{ending}")
    top = Recording(mixed.lab, "top")
    pprof, massif = assert_totals(top, "heap")
    assert pprof.sum("inuse_space/bytes", "[other stacks]") == 50000
    assert flames(top)["[other stacks]"] == under(massif.end, "[other stacks]") == 50000


def test_a_selection_narrows_every_format(mixed):
    narrowed = mixed.again("--ignore", "descend", "--group", "^kee")
    end = massif_of(narrowed).end
    assert flames(narrowed) == {"all": 300000, "^kee": 300000}
    assert pprof_of(narrowed).sum("inuse_space/bytes") == 300000
    assert (end["heap"], end["extra"], under(end, "^kee")) == (300000, 50000, 300000)


def test_no_stacks_at_all(mixed):
    empty = mixed.again("--filter", "nothing is called this")
    assert not pprof_of(empty).samples and not empty.file("folded").read_text()
    assert massif_of(empty).end["heap"] == 0


def test_estimates_are_marked(studio):
    sampled = record(studio, "./shapes", "mixed", 3000, flags=("--sample=64K",))
    pprof, massif = assert_totals(sampled, "heap")
    assert "Period: 65536" in pprof.head
    assert "sampled (every 64.0 KiB)" in pprof.head and "sampled (every 64.0 KiB)" in massif.text


def test_a_comparison(studio, mixed):
    smaller = record(studio, "./shapes", "mixed", 100)
    studio.run(ALLOCBPF, "report", "--diff", mixed.file("allocbpf"), smaller.file("allocbpf"),
               *(word for ending in ("json", "folded", "pb.gz") for word in ("-w", f"change.{ending}")))
    change = Recording(studio, "change")
    assert pprof_of(change).sum("inuse_space/bytes") == change.process["heap"]["live_bytes"] == -200000
    assert ";keep;inlined_[i] 300000 100000\n" in change.file("folded").read_text()
    assert any(re.match(r"inlined.*\(100,000 samples, .*; -133", title) for title in flame_titles(change))


def test_several_processes(studio):
    recording = record(studio, "./shapes", "forked", flags=("--view", "pages"))
    processes = recording.report["processes"]
    widths, massif, samples = flames(recording), massif_of(recording), pprof_of(recording).samples
    assert len(processes) == 2
    for process in processes:
        own = [sample for sample in samples if f"pid:[{process['pid']}]" in sample["labels"]]
        assert sum(sample["inuse_space/bytes"] for sample in own) == process["pages"]["live_bytes"]
        assert all("process:[shapes]" in sample["labels"] for sample in own)
        assert widths[f"shapes (pid {process['pid']})"] == process["pages"]["live_bytes"]
    [child] = [process for process in processes
               if total(process["pages"], "reserve", "live_bytes") == 8 * MIB]
    assert f"(pid {child['pid']}), which has the largest peak of 2 processes" in massif.text


def test_java_frames(studio):
    java = record(studio, JAVA, "-Xmx64m", "-cp", BUILT / "java", "Scenes", BUILT / "java/native.so", "all")
    heap = java.process["heap"]
    pprof, _ = assert_totals(java, "heap")
    held = total(heap, "Scenes.viaUnsafe", "live_bytes")
    [frame] = [frame for frame in through(heap, "Scenes.viaUnsafe")[0]["frames"]
               if frame["function"] == "Scenes.viaUnsafe"]
    assert pprof.sum("inuse_space/bytes", "Scenes.viaUnsafe") == held >= 3000000
    methods = [location for location in pprof.locations.values() if not location["mapping"]]
    addresses = {location["address"] for location in methods} - {0}
    assert len(addresses) == len({tuple(location["lines"]) for location in methods}) > 3
    assert flames(java)["Scenes.viaUnsafe_[j]"] == held
    assert under(massif_of(java).end, f"Scenes.viaUnsafe (Scenes.java:{frame['line']})") >= 3000000


def test_generated_code_has_the_same_address_wherever_it_is_put(studio):
    addresses = set()
    for _ in range(2):
        target = studio.target("stacks", "generated", 1)
        try:
            studio.trace(target, "-w", "generated.pb.gz")
        finally:
            Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
        addresses |= {location["address"] for location in Pprof(studio, "generated.pb.gz").locations.values()
                      if "jit:hot loop" in dict(location["lines"])}
    assert len(addresses - {0}) == 1


def test_a_file_of_one_process_has_its_labels_and_no_duration(mixed):
    assert "Duration" not in pprof_of(mixed).head
    for focus in (f"pid={mixed.process['pid']}", "process=shapes"):
        assert " keep\n" in mixed.lab.run("go", "tool", "pprof", "-top", f"-tagfocus={focus}",
                                          mixed.file("pb.gz"))


def test_the_pages_view_replaces_pages_as_heap(studio):
    recording = record(studio, "./shapes", "mappings", flags=("--view", "pages", "--threshold", "0"))
    _, ours = assert_totals(recording, "pages")
    studio.run("valgrind", "--tool=massif", "--pages-as-heap=yes", "--threshold=0", "--detailed-freq=1",
               "--massif-out-file=real.massif", "./shapes", "mappings", env={"NOW": "1"})
    real = Massif(studio.folder / "real.massif", studio)
    assert under(ours.peak, ": start_threads ") == under(real.end, ": start_threads ") == 3 * (2 * MIB + PAGE)
    assert under(ours.peak, ": align_large ") == under(real.end, ": align_large ") > 16 * MIB
    assert under(ours.peak, "[mapped by exec]") > 0
    assert under(ours.peak, ": _dl_map_object ") > MIB and under(real.end, ": _dl_map_object ") > MIB


@pytest.fixture(scope="module", params=["live", "saved"])
def named(request, awkward):
    return awkward if request.param == "live" else awkward.again("--full")


def test_awkward_names_leave_no_raw_bytes(named):
    for ending in set(ENDINGS) - {"allocbpf", "pb.gz"}:
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", named.file(ending).read_bytes().decode()), ending
    assert b"\x1b[31m" not in gzip.decompress(named.file("pb.gz").read_bytes())


def test_protobuf_itself_reads_the_saved_records(awkward):
    rest = gzip.decompress(awkward.file("allocbpf").read_bytes()[16:])
    whole = b""
    while rest:
        end = 4 + struct.unpack_from("<I", rest)[0]
        whole, rest = whole + rest[4:end], rest[end:]
    # Records that follow one another read as one, and it checks the UTF-8 of each string in them.
    decoded = subprocess.run(["protoc-c", "--decode=saved.Record", "user/saved/saved.proto"],
                             input=whole, cwd=ROOT, capture_output=True)
    assert (decoded.returncode, decoded.stderr) == (0, b"") and decoded.stdout


def test_awkward_names_in_text_and_json(named):
    stacks = {stack["live_bytes"]: stack for stack in named.process["heap"]["stacks"]}
    text = named.file("txt").read_text()
    for size, shown in enumerate(AWKWARD_FUNCTIONS.values(), 100000):
        frame = stacks[size]["frames"][0]
        assert (frame["function"], stacks[size]["thread"]) == (shown, AWKWARD_THREAD[1])
        assert frame["file"].endswith(AWKWARD_FILE[1]) and frame["module"].endswith(AWKWARD_PATH)
        assert shown in text
    assert named.process["name"] == AWKWARD_PROGRAM[1] and "work" in functions(stacks[200000])
    assert all(shown in text for _, shown in (AWKWARD_FILE, AWKWARD_PROGRAM, AWKWARD_THREAD))


def test_awkward_names_reach_the_readers(named):
    pprof, massif = assert_totals(named, "heap")
    widths = flames(named)
    for size, shown in enumerate(AWKWARD_FUNCTIONS.values(), 100000):
        assert pprof.sum("inuse_space/bytes", shown) == size
        assert under(massif.end, f": {shown} (".replace("#", "\\x23")) == size
        # This flamegraph.pl draws angle brackets as round ones.
        folded = shown.replace(";", "\\x3b").replace(" 12", "\\x2012")
        assert widths[folded.translate(str.maketrans("<>", "()"))] == size
    assert f"thread:[{AWKWARD_THREAD[1]}]" in pprof.text and AWKWARD_PATH in pprof.mappings[0]
    assert AWKWARD_PATH.replace("#", "\\x23") + "\n" in massif.text
    assert under(massif.end, AWKWARD_FILE[1].replace("#", "\\x23")) > 800000
