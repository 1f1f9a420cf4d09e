import bz2
import gzip
import io
import lzma
import struct
import tempfile
import zipfile
from datetime import date
from pathlib import Path

import polars as pl
import pyarrow
import pyreadstat
import pytest
import rdata
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from premia_schemas.errors import InputError
from premia_schemas.input_settings import InputFile
from premia_sources.containers import limits
from premia_sources.containers.lines import Lines
from premia_sources.containers.opening import open_tables
from premia_sources.containers.typed import ParquetTable
from premia_sources.containers.workbook import sheet_tables

TABLE = pl.DataFrame(
    {
        "PERMNO": [10001.0, 10002.0],
        "date": [date(1987, 5, 29), date(1987, 6, 30)],
        "RET": [0.012345678901234, None],
        "PRC": [1234.5, -2.25],
    }
)
EXPECTED = [("10001", date(1987, 5, 31), 0.012345678901234, 1234.5), ("10002", date(1987, 6, 30), None, 2.25)]
CSV = TABLE.write_csv()
R_FRAME = TABLE.cast({"date": pl.String}).to_pandas().astype({"date": object})


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def written_by(writer, **options):
    buffer = io.BytesIO()
    writer(buffer, **options)
    return buffer.getvalue()


def transport_file():
    with tempfile.TemporaryDirectory() as folder:
        pyreadstat.write_xport(TABLE, path := Path(folder, "table.xpt"))
        return path.read_bytes()


def r_file(writer, content, **options):
    with tempfile.TemporaryDirectory() as folder:
        writer(path := Path(folder, "table"), content, **options)
        return path.read_bytes()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for place, row in enumerate(rows):
                for column, cell in enumerate(row):
                    if str(cell).startswith("#"):
                        sheet.write_formula(place, column, "=1/0", None, cell)
                    else:
                        sheet.write(place, column, cell)
    return buffer.getvalue()


def values(inputs):
    return inputs.returns.select("stock", "month", "ret", "price").rows()


CONTAINERS = {
    "csv": CSV.encode(),
    "gz": gzip.compress(CSV.encode()),
    "bz2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "feather": written_by(TABLE.write_ipc),
    "rds": r_file(rdata.write_rds, R_FRAME),
    "RData": r_file(rdata.write_rda, {"returns": R_FRAME, "title": "CRSP"}),
    "zip": zipped(data=CSV, readme="About"),
    "parquet": written_by(TABLE.write_parquet),
    "zipped parquet": zipped(data=written_by(TABLE.write_parquet)),
    "xlsx": written_by(TABLE.write_excel),
    "stata": written_by(TABLE.to_pandas().to_stata, convert_dates={"date": "td"}, write_index=False),
    "stata 118": written_by(TABLE.to_pandas().to_stata, version=118),
    "sas transport": transport_file(),
    # TABLE with its dates as YYYYMMDD, converted by the readstat program: pyreadstat cannot write these.
    "sas": gzip.decompress(Path(__file__).with_name("returns.sas7bdat.gz").read_bytes()),
}
SAVED_DIFFERENTLY = {
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "decimal commas": CSV.replace(",", ";").replace(".", ",").replace("1234,5", "1.234,5"),
    "thousands": CSV.replace("1234.5", '"1,234.5"'),
    "byte-order mark": "\ufeff" + CSV,
    "letter case": CSV.swapcase(),
    "padding": CSV.replace(",", " , "),
    "windows": CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "no last newline": CSV.rstrip(),
    "titles": "Returns, monthly\nDate,2024-01-05\n\n" + CSV,
    "label rows": CSV.replace("\n", "\n代码,月份,回报,价格\n无,无,%,元\n", 1),
    "labels with a figure": CSV.replace("\n", "\nCode,YYYY-MM-DD,%,1000\n", 1),
    "spaces": CSV.replace(",,", ",NA,").replace(",", " "),
    "R's row names": '"PERMNO" "date" "RET" "PRC"\n'
    + "".join(
        f'"{row}" {line}\n' for row, line in enumerate(CSV.replace(",,", ",NA,").replace(",", " ").splitlines()[1:])
    ),
    "codes guarded from Excel": CSV.replace("10001.0", '="10001"'),
    "units row": CSV.replace("\n", "\n,,-,-\n", 1),
    "notes beneath": CSV + "\nSource: CRSP, through WRDS\n* Bid,,,\n",
    "total beneath": CSV + "Total,,0.01,1232.25\n",
    "blank rows": CSV.replace("\n", "\n\n,,,\n"),
    "trailing separators": CSV.replace("\n", ",\n").replace(",\n", "\n", 1),
    "quoted": TABLE.write_csv(quote_style="always"),
    "row index": TABLE.to_pandas().to_csv(),
    "line break in a cell": TABLE.with_columns(COMNAM=pl.lit('A "B",\nC')).write_csv(),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_table(write, read, name):
    assert values(read(write(CONTAINERS[name], "no_telling_extension"))) == EXPECTED


@pytest.mark.parametrize("name", SAVED_DIFFERENTLY)
def test_text_saved_differently_gives_the_same_table(write, read, name, request):
    path = write(SAVED_DIFFERENTLY[name].encode())
    assert values(read(path)) == EXPECTED
    request.getfixturevalue("tiny_blocks")
    assert values(read(path)) == EXPECTED


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_damaged_file_raises_only_input_errors(write, read, name):
    content = CONTAINERS[name]
    for cut in range(1, len(content), len(content) // 6):
        for damaged in (content[:cut], content[:cut] + b"\xff\x07" + content[cut + 2 :]):
            try:
                read(write(damaged))
            except InputError as error:
                assert "table.csv" in str(error)


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "Nestlé"), ("gbk", "平安"), ("utf-16", "Żywiec")])
def test_other_encodings_are_refused_until_named(write, read, refusal, tiny_blocks, encoding, name):
    plain = "".join(f"T{number},202001,1\n" for number in range(30))
    path = write(f"ticker,date,close\n{plain}{name},202001,1\n".encode(encoding))
    assert f"line {1 if encoding == 'utf-16' else 32}, is not UTF-8 text" in refusal(path)
    assert f'"{encoding}"' in refusal(path)
    assert name in read(path, encoding=encoding).prices.rows["stock"].to_list()


@pytest.mark.parametrize(
    ("bad_lines", "cause"),
    [
        ("7,202001,x1,1", 'column ret, line 34: "x1" is not a number'),
        ("7,2020-13,0,1", 'column date, line 34: "2020-13" is not a date'),
        ("7,,0,1", "column date, line 34: no date"),
        ("7,202001,0", "line 34: the header has 4 cells and this line 3"),
        ("7,202001,0,1,234\n8,202001,0", "line 34: the header has 4 cells and this line 5"),
        ('7,202001,"0,1', "line 34: a quote is out of place"),
        ('7,202001,"0,5",1', 'line 34: "0,5" has the decimal mark ","'),
    ],
)
@pytest.mark.parametrize("in_blocks", [False, True])
def test_errors_give_the_line_as_an_editor_counts_it(write, refusal, request, bad_lines, cause, in_blocks):
    if in_blocks:
        request.getfixturevalue("tiny_blocks")
    good_lines = "".join(f"{100 + stock},202001,0.5,1\n" for stock in range(30))
    assert cause in refusal(write(f"Title\n\npermno,date,ret,vol\n{good_lines}{bad_lines}\n"))


def test_an_ambiguous_decimal_mark_is_asked_for(write, read, refusal):
    path = write("ticker;date;close\na;202001;1,234\n")
    assert 'column close, line 2: "1,234" may have' in refusal(path)
    assert read(path, decimal_mark=",").prices.rows["adjusted_close"].item() == 1.234
    assert read(path, decimal_mark=".").prices.rows["adjusted_close"].item() == 1234


def test_a_late_cell_settles_the_decimal_mark_and_the_date_order(write, read, tiny_blocks):
    early = "".join(f"{stock};01/02/2020;0;1.500\n" for stock in range(20))
    rows = read(write(f"permno;date;ret;prc\n{early}99;28/02/2020;0;2,5\n")).returns
    assert rows.select("month", "price").row(0) == (date(2020, 2, 29), 1500)


CELLS = st.sampled_from(["", "1.5", "a" * 70, '"a,b"', '"a ""b"", c"', f'"{"," * 70}"'])


@given(st.lists(st.lists(CELLS, min_size=2, max_size=4), min_size=1, max_size=4), st.sampled_from(["\n", "\r\n"]))
def test_widths_are_those_of_the_lines_as_written(rows, end):
    lines = Lines("".join(",".join(cells) + end for cells in rows).encode())
    assert len(lines) == len(rows)
    for cells in (2, 3, 4):
        assert lines.all_have(cells, ",") == all(len(row) == cells for row in rows)


def test_a_quoted_name_after_a_space_shifts_no_column(write, read):
    path = write('permno, date, name, cik, ret, ticker\n1, 202001, A, 7, 0.5, A\n2, 202001, "B, Inc", 8, 0.25, B\n')
    assert read(path).returns["ret"].to_list() == [0.5, 0.25]


@pytest.mark.parametrize("start, end", [("", "\n"), ("\ufeff", "\r\n")])
def test_exports_may_be_appended_to_each_other(write, read, start, end):
    text = "".join(f"{start}permno,date,ret{end}{stock},202001,0.5{end}" for stock in "12")
    assert read(write(text.encode())).returns["stock"].to_list() == ["1", "2"]


def test_sheets(write, read, refusal):
    table = [[], ["Title"], ["permno", "date", "ret"], [1, 202001, 0.5], [], [2, 202001, "#N/A"]]
    assert read(write(workbook(Notes=[["Hello"]], Data=table))).returns["ret"].to_list() == [0.5, None]
    two = write(workbook(First=table, Second=[*table, [3, 202001, "#DIV/0!"]]))
    assert "Set sheet" in refusal(two)
    assert read(two, sheet="first").returns.height == 2
    assert "column ret, row 7" in refusal(two, sheet="Second")
    assert "no sheet Third" in refusal(two, sheet="Third")


def test_rows_that_are_passed_over_are_mentioned(write, read):
    rows = [["permno", "date", "ret"], ["Code", "Month", "Return"], [1, 202001, 0.5], [], ["Source: CSMAR"]]
    for content in (workbook(Data=rows), "".join(",".join(map(str, row)) + "\n" for row in rows)):
        inputs = read(write(content))
        assert inputs.returns["ret"].to_list() == [0.5]
        assert sum("passed over" in note for note in inputs.notes) == 2


def test_a_first_row_with_a_fault_is_not_taken_for_labels(write, refusal):
    assert 'line 2: "Jnuary" is not a date' in refusal(write("ticker,date,close\nA,Jnuary,5\nA,2020-02-28,6\n"))


@pytest.mark.parametrize(
    "header",
    [
        "Date,Close,Close,Volume,Volume\n,AAA,BBB,AAA,BBB",
        ",Close,Close,Volume,Volume\n,AAA,BBB,AAA,BBB",
        "Start Date,1/1/2020,,,\n\n,AAA,BBB,AAA,BBB\nDates,PX_LAST,PX_LAST,PX_VOLUME,PX_VOLUME",
    ],
)
def test_repeated_names_are_told_apart_by_a_row_of_tickers(write, read, header):
    rows = read(write(f"{header}\n2020-01-31,1,2,30,40\n")).prices.rows
    assert rows.select("stock", "adjusted_close", "volume").rows() == [("AAA", 1, 30), ("BBB", 2, 40)]


@pytest.mark.parametrize(
    "header", ["Ticker,AAA,BBB\nDate,,", "Name,AAA,BBB\nCode,902172,201001\nCURRENCY,£,£", "Datum,AAA,BBB"]
)
def test_a_first_column_of_dates_may_have_any_name(write, read, header):
    rows = read(write(f"{header}\n2020-01-31,1,2\n")).prices.rows
    assert rows.select("stock", "date", "adjusted_close").rows() == [
        ("AAA", date(2020, 1, 31), 1),
        ("BBB", date(2020, 1, 31), 2),
    ]


def test_a_date_may_be_split_over_three_columns(write, read, refusal):
    text = "ticker,year,month,day,close\nA,2020,2,27,1\nA,2020,2,28,2\n"
    assert read(write(text)).prices.rows["date"].max() == date(2020, 2, 28)
    assert "line 4: no date" in refusal(write(text + "A,2020,2,30,3\n"))


def test_statas_encoded_tickers_are_read_by_their_labels(write, read):
    frame = pl.DataFrame({"ticker": ["B", "A"], "date": "2020-01-31", "close": [2, 1]}).to_pandas()
    rows = read(write(written_by(frame.astype({"ticker": "category"}).to_stata))).prices.rows
    assert rows.select("stock", "adjusted_close").rows() == [("A", 1), ("B", 2)]


def test_rows_that_only_resemble_a_header_or_a_note_are_data(write, read):
    tickers = read(
        write("wkn,sector\nAAA,Oil\nBBB,Drilling: oil and gas wells of any depth\n"), columns={"stock": "wkn"}
    )
    assert tickers.industries.height == 2
    path = write("wkn,tag,kurs\nAAA,2020-01-31,1\nID,2020-01-31,2\nBBB,2020-01-31,3\n")
    assert open_tables("table", InputFile(path=str(path)), ["id"])[0].header == ("wkn", "tag", "kurs")


@pytest.mark.parametrize("code", ["NA", "."])
def test_the_ticker_na_is_kept_wherever_its_column_is(write, read, code):
    path = write(f"date,ticker,ret\n2020-01-31,NA,0.5\n2020-01-31,ZZ,0.1\n2020-02-29,ZZ,{code}\n")
    assert read(path, role="returns").returns.drop_nulls("ret")["stock"].sort().to_list() == ["NA", "ZZ"]


def test_alpha_vantages_numbered_names(write, read):
    path = write("date,4. close,5. adjusted close,6. volume\n2020-01-31,8,4,1.34M\n", "AAA.csv")
    assert read(path).prices.rows.select("adjusted_close", "volume").row(0) == (4, 1_340_000)


def test_a_stray_cell_far_from_the_table_is_named_before_it_takes_the_memory(write, read, refusal):
    def with_stray(address, sheet):
        buffer = io.BytesIO()
        with xlsxwriter.Workbook(buffer) as book:
            TABLE.write_excel(book, "Data")
            book.add_worksheet("Other")
            book.get_worksheet_by_name(sheet).write(address, "x")
            book.get_worksheet_by_name("Data").write_blank("XFC1048570", None, book.add_format({"bold": True}))
        return write(buffer.getvalue())

    assert "sheet Data, reaches to XFD1048576" in refusal(with_stray("XFD1048576", "Data"))
    assert values(read(with_stray("XFD1048576", "Other"), sheet="Data")) == EXPECTED
    assert values(read(with_stray("AB900", "Data"))) == EXPECTED


def test_a_binary_workbook_that_states_a_huge_extent_is_refused():
    sheet = b"\x81\x01\x00\x94\x01\x10" + struct.pack("<4I", 0, 1048575, 0, 16383)
    with pytest.raises(InputError, match="1,048,576 rows by 16,384 columns"):
        sheet_tables("a.xlsb", zipped(**{"xl/workbook.bin": "", "xl/worksheets/sheet1.bin": sheet}), (), None, False)


def test_rs_dates_and_several_frames(write, read, refusal):
    def with_class(column, name):
        """rdata cannot write a date, so a column of days is given the class by hand."""
        converted = rdata.conversion.convert_python_to_r_data(R_FRAME.assign(date=column))
        donor = rdata.conversion.convert_python_to_r_object(R_FRAME).attributes
        while donor.tag.value.value != b"class":
            donor = donor.value[1]
        donor.value = (
            rdata.conversion.convert_python_to_r_object(name),
            rdata.conversion.convert_python_to_r_object(None),
        )
        dates = converted.object.value[1]
        dates.attributes, dates.info.attributes, dates.info.object = donor, True, True
        return write(rdata.unparser.unparse_data(converted))

    assert values(read(with_class([6357.0, 6389.0], "Date"))) == EXPECTED
    assert values(read(with_class([6357.0 * 86400, 6389.0 * 86400], "POSIXct"))) == EXPECTED
    assert values(read(with_class([1987 + 4 / 12, 1987 + 5 / 12], "yearmon"))) == EXPECTED
    two = write(r_file(rdata.write_rda, {"msf": R_FRAME, "other": R_FRAME[:1]}))
    assert "holds the data frames msf, other. Set sheet" in refusal(two)
    assert values(read(two, sheet="MSF")) == EXPECTED
    assert "no data frame" in refusal(write(r_file(rdata.write_rds, [1, 2])))


def test_text_in_statas_and_sass_files_is_not_garbled(write, read, refusal, tmp_path):
    frame = pl.DataFrame({"ticker": ["平安"], "date": ["2020-01-31"], "close": [1.0]})
    pyreadstat.write_xport(frame, tmp_path / "a.xpt")
    assert read(tmp_path / "a.xpt").prices.rows["stock"].item() == "平安"
    old = frame.to_pandas().assign(ticker="平安".encode("gbk").decode("latin1"))
    path = write(written_by(old.to_stata, write_index=False))
    assert "column ticker, is not UTF-8" in refusal(path)
    assert read(path, encoding="gbk").prices.rows["stock"].item() == "平安"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"permno,date,ret\n", "no usable rows"),
        (b"permno,date,ret,RET\n1,202001,0,0\n", "2 columns named ret"),
        (b"colour,shape\nred,round\n", "only: colour, shape"),
        (b"<html><body>Sign in</body></html>", "no stock or date column"),
        (zipped(inner=zipped(data=CSV)), "archive inside an archive"),
        (b"date," + b",".join(b"%d" % place for place in range(20_000)) + b"\n", "limit is 20,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_files(write, refusal, content, cause):
    assert cause in refusal(write(content))


def test_size_limits(write, refusal, monkeypatch):
    swollen = CSV + "10001,1987-05-29,0,1\n" * 100_000
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", limits.MIB)
    for packed in (zipped(data=swollen), gzip.compress(swollen.encode())):
        assert "limit of 1 MiB" in refusal(write(packed))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", limits.MIB)
    assert "limit of 1 MiB" in refusal(write(swollen))


def test_parquet_blocks_keep_none_of_pyarrows_memory():
    numbers = pl.select(value=pl.int_range(100_000) / 7)
    before = pyarrow.total_allocated_bytes()
    blocks = list(ParquetTable("numbers", written_by(numbers.write_parquet)).blocks({0: pl.Float64}))
    assert pyarrow.total_allocated_bytes() - before < numbers.estimated_size() / 10
    assert pl.concat(blocks)["0"].equals(numbers["value"])
