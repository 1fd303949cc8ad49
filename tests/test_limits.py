"""Input past the stated limits is refused clearly, in bounded memory."""

import gzip
import os
import subprocess
import zipfile

import xlsxwriter
from helpers import COMMAND

HEADER = b"rater,item,rating\n"


def refusal(path):
    with subprocess.Popen([*COMMAND, "score", path], stderr=subprocess.PIPE, text=True) as process:
        message = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 2, message
    assert usage.ru_maxrss * (1 if os.uname().sysname == "Darwin" else 1024) < 2 << 30
    return message


def test_an_endless_line(file):
    assert "line of over 16 MB" in refusal(file(HEADER + b"x" * (60 << 20)))


def test_a_gzip_file_that_unpacks_to_terabytes(file):
    bomb = gzip.compress(HEADER) + gzip.compress(b"a,b,1\n" * (1 << 22)) * 200
    assert "200 times its size" in refusal(file(bomb, "r.csv.gz"))


def test_a_workbook_that_unpacks_to_too_much(tmp_path):
    with zipfile.ZipFile(tmp_path / "r.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * (100 << 20))
    assert "limit" in refusal(tmp_path / "r.xlsx")


def test_a_workbook_with_a_cell_in_the_far_corner(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "r.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "rater")
        sheet.write(1_000_000, 16_000, 1)
    assert "20,000,000 cells" in refusal(tmp_path / "r.xlsx")
