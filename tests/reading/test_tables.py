"""Tables as Excel, PowerShell and pandas save them."""

import pytest
from models import shown, stack

from sphinx_onnx import Error, draw

FIRST, LAST = "/layers.0/MatMul", "/layers.1/Sub"


def drawn(folder, content, name="t.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return draw(stack(2), overlay=folder / name, depth="all")


def values(figure):
    return {box["nodes"][0]: box["value"] for box in figure.data["boxes"] if box.get("value")}


SAVED = {
    "plain": "node,ms\n{0},1234.5\n{1},0.25\n",
    "German Excel": '\ufeffNode;MS\r\n{0};"1.234,5"\r\n;\r\n\r\n{1};0,25\r\nTotal;1234,75\r\n',
    "French, pasted": "Timings, on a laptop\n\nkernel\tMs\n {0} \t1\u202f234,5\n{1}\t2,5E-1",
    "a title": 'Timings,,\n,,\nkernel,ms,\n{0},"1,234.5",\n{1},.25,\n',
    "a margin": "sep=;\n;kernel;ms\n;{0};1234,5\n;{1};0,25",
    "a told separator": '"sep=:"\r\nkernel:ms\r\n{0}:1234,5\r\n{1}:0,25\r\n',
    "money": 'node,cost\n{0},"$1,234.50"\n{1},$0.25\n',
    "a long unit": "node,rate\n{0},1234.5 tokens/s\n{1},0.25 tokens/s\n",
    "AutoSum": "node,ms\n{0},1234.5\n{1},0.25\n,1234.75\n",
    "sum and mean": "node;ms\n{0};1234,5\n{1};0,25\nSumme;1235\nMean:;617,4\n",
    "subtotals": "node,ms\n{0},1234.5\nlayers.0 Total,1234.5\n{1},0.25\nGrand Total,1234.75\n",
    "nodes last": "ms,device,node\n1234.5,NPU,{0}\n0.25,CPU,{1}\n",
    "a footer": "node,ms\n{0},1234.5\n{1},0.25\n\nMeasured in May\n",
    "Export-Csv": '#TYPE Pair`2[[String, lib, V=4]]\r\n"Id","Ms"\r\n"{0}","1234,5"\r\n"{1}","0,25"',
    "Out-File": "\r\nNode     Ms\r\n----     --\r\n{0} 1234,5\r\n{1}   0,25\r\n\r\n\r\n",
    "an index": ",kernel,ms\n0,{0},1234.5 ms\n1,{1},0.25 ms\n2,absent,n/a\n",
    "two indices": ",Unnamed: 0,kernel,ms\n0,7,{0},1234.5\n1,3,{1},0.25\n",
    "a Series": ",0\n{0},1234.5\n{1},0.25\n",
    "numbered columns": ",0,1\n0,{0},1.2345e+003\n1,{1},0.25\n",
    "groupby": ",dur,dur\n,mean,max\nkernel,,\n{0},1234.5,1e-100\n{1},0.25,\n",
    "a profile's names": "name,dur\n{0}/MatMulScaleFusion/_kernel_time,1234.5\nc1_nchwc,0.25\n",
    "no header": "{0},1234.5\r{1},0.25",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_as_a_clean_one(way, tmp_path):
    figure = drawn(tmp_path, SAVED[way].format(FIRST, LAST))
    assert values(figure) == {"0": 1234.5, "5": 0.25}
    assert figure.data["overlay"]["total"] == 1234.75


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "heading", ["Zeit (µs)", "coût €", "Größe", "duração", "£k ————", "m² à 20\xa0°C"]
)
def test_a_short_table_with_accents(encoding, heading, tmp_path):
    figure = drawn(tmp_path, f"node;{heading}\r\n{FIRST};1,5\r\n".encode(encoding))
    assert (figure.data["overlay"]["name"], values(figure)) == (heading, {"0": 1.5})


def test_a_row_that_is_no_sum_selects_operators(tmp_path):
    figure = drawn(tmp_path, "op,ms\nMatMul,4\nSub,2\nSum,5\n")
    assert (figure.data["overlay"]["total"], figure.data["overlay"]["unmatched"]) == (11, 5)


def test_text_that_starts_with_digits_is_text(tmp_path):
    assert "4-bit" in shown(drawn(tmp_path, f"node,weights\n{FIRST},4-bit\n{LAST},3x3\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("node;t\na;2\nb;1,234", "row 3 has '1,234', whose mark may be"),
        ("node\tt\na\t1.234\nb\t987", "row 2 has '1.234', whose mark may be"),
        ("#TYPE x\nnode;t\na;2.5\nb;1,25", "row 4 has '1,25', unlike"),
        ("node;t\na;1.2.3", "row 2 has '1.2.3', which is no number"),
        ("node,t\na,2\nb,1,25", "row 3 has more cells"),
        ("a b c\n- - -\nx 1 2\ny   3", "row 4 has fewer cells"),
        ("node,t\na,2\nb,slow", "row 3 has 'slow' among numbers"),
        ("node,t\na,2 GFLOP\nb,1 MFLOP", "row 3 has another unit"),
        ("node,t\na,2\n,7", "row 3 names no node"),
        ("node,t\na,1e308\nb,1e308", "row 2 has '1e308'; give a number below"),
        ("node t\na 1", "only one column"),
        ("PK\3\4\0\0", "save its sheet as CSV"),
        ('[{"cat": "Node"}]', "end its name in .json"),
        ("", "has no values"),
    ],
)
def test_a_table_that_cannot_be_read(content, message, tmp_path):
    with pytest.raises(Error, match=message):
        drawn(tmp_path, content)
