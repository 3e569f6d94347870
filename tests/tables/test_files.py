import datetime
import gzip

import numpy as np
import pytest

import smoothslice as ss

pd = pytest.importorskip("pandas")

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "price": RNG.lognormal(7, 1, 40).round(2),
        "count": RNG.integers(0, 9, 40),
        "town": RNG.choice(["Zürich", "Oslo, east", 'the "Hague"'], 40),
        "paid": RNG.random(40) < 0.5,
        "born": [datetime.date(1960, 1, 1) + datetime.timedelta(int(k)) for k in RNG.integers(0, 9000, 40)],
    }
)
FRAME.loc[[3, 17], "price"] = np.nan
OTHER = FRAME.iloc[::2].assign(count=lambda frame: frame["count"] + 5)
CLEAN = FRAME.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)


def answer(data, **options):
    result = ss.compare(data, OTHER, permutations=39, directions=8, **options)
    columns = [(c.name.lower(), c.kind, c.p_value, c.change, round(c.distance, 6)) for c in result.columns]
    return result.rows, result.p_value, round(result.distance, 6), columns, result.problems


@pytest.fixture(scope="module")
def clean():
    return answer(FRAME)


def written(**formats):
    return FRAME.assign(**{name: FRAME[name].map(f, na_action="ignore") for name, f in formats.items()})


TEXTS = {
    "clean.csv": CLEAN,
    "tabs.tsv": FRAME.to_csv(index=False, sep="\t"),
    "bars.txt": FRAME.to_csv(index=False, sep="|"),
    "european.csv": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted commas.csv": FRAME.to_csv(index=False, decimal=","),
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends.csv": CLEAN.replace("\n", "\r\n", 7),
    "old mac.csv": CLEAN.replace("\n", "\r"),
    "reordered.csv": FRAME[FRAME.columns[::-1]]
    .rename(columns=lambda c: f" {c.upper()} ")
    .to_csv(index=False),
    "blank rows.csv": f"\n{HEADER}\n\n{BODY},,,,\n   \n\n",
    "title.csv": "Sales by town\nExported 2024-01-05, final\n\n" + CLEAN,
    "padded title.csv": "Sales,,,,\n,,,,\n" + CLEAN,
    "title with commas.csv": "Sales, north, south, east, west\n" + CLEAN,
    "wrapped header.csv": CLEAN.replace("price,count", '"price\n","\ncount"'),
    "footers.csv": CLEAN + "Total,1,2,3,4\n\nSource: the tills\n",
    "empty row.csv": CLEAN.replace("\n", "\n,,,,\n", 3),
    "units.csv": f"{HEADER}\nEUR,items,,,ISO\n{BODY}",
    "typed.csv": CLEAN.replace("Oslo, ", "Oslo,\u00a0", 3).replace("\n1", "\n\uff11"),
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "no last line end.csv": CLEAN.rstrip(),
    "na.csv": FRAME.to_csv(index=False, na_rep="NA"),
    "question.csv": FRAME.to_csv(index=False, na_rep=" ?"),
    "money.csv": written(price="${:,.2f}".format).to_csv(index=False),
    "euros.csv": written(price=lambda v: f"{v:,.2f} €".translate({44: ".", 46: ","})).to_csv(
        index=False, sep=";"
    ),
    "shouted.csv": written(paid=lambda v: str(v).upper()).to_csv(index=False),
    "day first.csv": written(born="{:%d/%m/%Y}".format).to_csv(index=False),
    "month first.csv": written(born="{:%m/%d/%Y}".format).to_csv(index=False),
    "month names.csv": written(born="{:%b %d, %Y}".format).to_csv(index=False),
    "zoned.csv": written(born="{}T02:00:00+02:00".format).to_csv(index=False),
    "it's [odd]*; --.csv": CLEAN,
    "packed.csv.gz": CLEAN,
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_as_people_save_it(tmp_path, clean, name):
    content = TEXTS[name].encode()
    (tmp_path / "it's o.csv").write_text("a,b\n1,2\n")  # which a pattern would match
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    assert answer(tmp_path / name) == clean


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_their_name(tmp_path, clean, encoding):
    (tmp_path / "a.csv").write_text(CLEAN, encoding=encoding)
    with pytest.raises(ValueError, match="--encoding"):
        answer(tmp_path / "a.csv")
    assert answer(tmp_path / "a.csv", encoding=encoding) == clean


def test_a_bad_byte_far_into_a_file_gets_the_same_message(tmp_path):
    (tmp_path / "a.csv").write_bytes((CLEAN + BODY * 200).encode() + b"1,2,Z\xfcrich,True,1970-01-01\n")
    with pytest.raises(ValueError, match="--encoding"):
        answer(tmp_path / "a.csv")


def test_parquet_workbooks_and_frames(tmp_path, clean):
    import polars
    import pyarrow

    FRAME.set_axis(range(0, 400, 10)).to_parquet(tmp_path / "a.parquet", index=True)
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/_SUCCESS").touch()
    for k in range(4):
        FRAME[10 * k : 10 * k + 10].to_parquet(tmp_path / f"folder/part-{k}.parquet", index=False)
    FRAME.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    frames = (
        polars.from_pandas(FRAME).cast({"town": polars.Categorical}).lazy(),
        FRAME.set_index("town"),
        pyarrow.table(FRAME),
        FRAME.convert_dtypes(),
        FRAME.astype(object),
    )
    for data in (*(tmp_path / name for name in ("a.parquet", "folder", "a.xlsx")), *frames):
        assert answer(data) == clean


def test_a_partitioned_folder_keeps_its_keys(tmp_path):
    FRAME.to_parquet(tmp_path / "parts", partition_cols=["count"])
    result = ss.compare(tmp_path / "parts", FRAME, permutations=39)
    assert (len(result.columns), result.rows) == (5, (40, 40))
    assert result.distance < 1e-6


def test_several_sheets_need_a_choice(tmp_path, clean):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        OTHER.to_excel(book, sheet_name="old", index=False)
        FRAME.to_excel(book, sheet_name="new", index=False)
    with pytest.raises(ValueError, match="--sheet: 'old', 'new'"):
        answer(tmp_path / "a.xlsx")
    assert answer(tmp_path / "a.xlsx", sheet="new") == clean


def test_without_a_header_columns_match_by_position(tmp_path, clean):
    (tmp_path / "a.csv").write_text(BODY)
    assert answer(tmp_path / "a.csv") == clean


def test_a_float32_copy_is_the_same_table(rng):
    x = 1000 + rng.integers(0, 9, (3000, 2)) / 10
    assert ss.compare(x, x.astype(np.float32)).p_value > 0.9


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "long row.csv",
            CLEAN + "1,2,3,4,5,6\n",
            "data row 41, which begins '1', does not have the 5 fields",
        ),
        ("open quote.csv", 'count,town\n1,a\n2,"b\n3,a\n4,b\n', "line 3 opens a quote"),
        ("points.csv", "price;count\n2.629;1\n850;2\n", "'2.629' has either"),
        ("cut off.csv", CLEAN + "1,2", "data row 41"),
        ("thousands.csv", 'price,count\n"1,234",2\n"12,500",3\n', "'1,234' has either.*--decimal"),
        ("dates.csv", "born,count\n01/02/2024,1\n03/04/2024,2\n", "'01/02/2024' can be read in two ways"),
        ("twice.csv", "count,Count\n1,2\n", "two columns named 'Count'"),
        ("names.csv", "a,c\n1,2\n", "share no column"),
        ("narrow.csv", "1,2,3\n4,5,6\n", "has 3 columns"),
        ("unsure.csv", "x,1.5,2.5\n1,2,3\n4,5,6\n", "--header or --no-header"),
        ("header.csv", HEADER, "no rows"),
        ("empty.csv", "", "no rows"),
        ("wide.csv", ",".join(["1"] * 20_001), "limit is 20,000"),
        ("broken.parquet", "not parquet", "cannot read"),
        ("broken.npy", "not numpy", "cannot read"),
        ("broken.xlsx", "not a workbook", "cannot read"),
        ("broken.csv.gz", "not gzip", "cannot read"),
        ("table.json", "{}", "are not read"),
        ("absent.csv", None, "no such file"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=message):
        answer(tmp_path / name)


def test_a_truncated_archive_is_not_read_in_part(tmp_path, rng):
    rows = "".join(f"{k},{rng.random()}\n" for k in range(20_000))
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(f"count,price\n{rows}".encode())[:-3000])
    with pytest.raises(ValueError, match="cannot read"):
        answer(tmp_path / "a.csv.gz")


def test_a_line_break_far_into_a_file_repeats_no_row(tmp_path):
    (tmp_path / "a.csv").write_text("count,town\n" + "1,a\n" * 300_000 + '2,"b\nc"\n3,a\n')
    assert answer(tmp_path / "a.csv")[0][0] == 300_002


def test_one_column_keeps_its_gaps(tmp_path):
    FRAME[["price"]].to_csv(tmp_path / "a.csv", index=False)
    with (tmp_path / "a.csv").open("a") as file:
        file.write("\n\n")
    assert answer(tmp_path / "a.csv")[0][0] == 40


def test_an_address_is_only_a_file_name():
    with pytest.raises(ValueError, match="no such file"):
        answer("s3://bucket/table.parquet")


def test_a_decimal_comma_leaves_a_workbooks_numbers_alone(tmp_path):
    frame = pd.DataFrame({"x": [1.234, 2.5, 3.125] * 9})
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    assert ss.compare(tmp_path / "a.xlsx", frame, decimal=",").distance < 1e-6


def test_repeated_names_can_be_ignored_when_columns_match_by_position(tmp_path, rng):
    (tmp_path / "a.csv").write_text("a,a,b\n" + "1,2,3.5\n2,3,4.5\n" * 5)
    assert [c.name for c in ss.compare(tmp_path / "a.csv", rng.random((9, 3)), ignore="a").columns] == ["b"]
