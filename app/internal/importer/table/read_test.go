package table

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/csv"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line still overrides it
	os.Exit(m.Run())
}

func read(text string, columns ...string) (*Table, error) {
	return Read(context.Background(), "f", strings.NewReader(text), Want{Required: columns})
}

// dump spells each row as line:name/price, then each fault as line!cause.
func dump(t *Table) []string {
	var out []string
	name, _ := t.Column("name")
	price, _ := t.Column("price")
	for row := range t.Rows() {
		out = append(out, fmt.Sprintf("%d:%s/%s", row.Line, t.Row(row.Ref).cell(name).text, row.cell(price).text))
	}
	for _, f := range t.Faults {
		out = append(out, fault(f.Line, f.Cause))
	}
	return out
}

func fault(line int, cause error) string { return fmt.Sprintf("%d!%v", line, cause) }

func zip(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func TestRead(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("name\tprice\r\né\t1\r\n")
	require.NoError(t, err)
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"gzip":               {zip("name,price\na,1\n"), []string{"2:a/1"}},
		"BOM, case, spaces":  {"\ufeff NAME ; Price \r\n a ; 1,5 \r\n", []string{"2:a/1,5"}},
		"UTF-16":             {utf16, []string{"2:é/1"}},
		"pipes, CR":          {"name|price\ra,b|1\r", []string{"2:a,b/1"}},
		"sep line":           {"sep=^\nname^price\na^1\n", []string{"3:a/1"}},
		"title, empty rows":  {"Sales, by name, in May\n\nname,price\n\n,\n  \na,1\n", []string{"7:a/1"}},
		"wrapped header":     {"name,\"a\nnote\",price\na,,1\n", []string{"3:a/1"}},
		"joined files":       {"name,price\na,1\nname,price\nb,2\n", []string{"2:a/1", "4:b/2"}},
		"trailing separator": {"name,price\na,1,\nb,2,\n", []string{"2:a/1", "3:b/2"}},
		"bare quotes":        {"name,price\n12\" pan,1\n\"Big\" box,2\n", []string{`2:12" pan/1`, `3:"Big" box/2`}},
		"break in a cell":    {"name,x,price\n\"a\r\nb\",,1\nc,,2\n", []string{"2:a\nb/1", "4:c/2"}},
		"open quote":         {"name,price\n\"a,1\nb,2\n", []string{"3:b/2", fault(2, errOpenQuote)}},
		"two stray quotes":   {"name,price\n\"a,1\nb,2\nc\",3\n", []string{"3:b/2", `4:c"/3`, fault(2, errOpenQuote)}},
		"unquoted thousands": {"name,price,x\na,1,234.50,\nb,2,\n", []string{"3:b/2", fault(2, errManyCells)}},
		"short rows":         {"name,price,x\na,1\nb,2,\nc,3", []string{"3:b/2", fault(2, errFewCells), fault(4, errRowCut)}},
		"Latin-1":            {"name,price\n\xe9,1\nb,2\n", []string{"3:b/2", fault(2, errNotUTF8)}},
		"totals":             {"name,price\nTotal,1\nb,2\nTotal,3\n", []string{"2:Total/1", "3:b/2", fault(4, errTotals)}},
		"JSON Lines":         {"{\"name\":\"a\",\"price\":1.50}\n\n{\"price\":\"2\",\"name\":null}", []string{"1:a/1.50", "3:/2"}},
		"JSON array":         {"[\n{\"name\":\"a\",\"price\":1},\n7,{\"price\":2}]", []string{"1:a/1", "3:/2", fault(2, errNotObject)}},
		"pretty JSON":        {"{\n\"name\":\"a\",\n\"price\":1\n}\n{\"price\":2}", []string{"1:a/1", "2:/2"}},
		"cut array":          {`[{"name":"a","price":1},{"price":2`, []string{"1:a/1", fault(2, errFileCut)}},
		"bad JSON rows": {
			"{\"name\":\"a\",\"price\":1}\n{\"price\":NaN}\n{\"a\":1,\"a\":2}\n{\"a\":\"\xe9\"}\n{} {}\n{\"price\":2",
			[]string{"1:a/1", fault(2, errBadJSON), fault(3, errKeyTwice), fault(4, errNotUTF8), fault(5, errBadJSON), fault(6, errRowCut)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			table, err := read(c.text, "name", "price")
			require.NoError(t, err)
			require.Equal(t, c.want, dump(table))
		})
	}
}

func TestReadRefusesFile(t *testing.T) {
	corrupt := []byte(zip("name,price\na,1\n"))
	corrupt[len(corrupt)-6]++
	for text, want := range map[string]string{
		"":                            "f: is empty",
		"PK\x03\x04":                  "save the sheet as CSV",
		"Sales\nwho;cost\na;1\n":      `no column "name"; its columns are: who, cost`,
		`{"name":"a","x":{"y":1}}`:    `no column "price"; its columns are: name, x.y`,
		"4111 1111 1111 1111,\x1b[2J": `its columns are: …1111, \x1b[2J`,
		`[{"name":"a","price":1} {}]`: "not valid JSON",
		string(corrupt):               "checksum",
	} {
		_, err := read(text, "name", "price")
		require.ErrorContains(t, err, want)
	}
}

func TestRowsSpanChunks(t *testing.T) {
	sizes := []int{chunkBytes + 1, 1, chunkBytes / 2, chunkBytes / 2, 1}
	text, want := "name,price\n", []string{}
	for i, size := range sizes {
		text += strings.Repeat("a", size) + ",1\n"
		want = append(want, fmt.Sprintf("%d:%s/1", i+2, strings.Repeat("a", size)))
	}
	table, err := read(text, "name", "price")
	require.NoError(t, err)
	require.True(t, strings.Join(want, " ") == strings.Join(dump(table), " "))
}

func TestReadsWhatEncodingCSVWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b strings.Builder
		w := csv.NewWriter(&b)
		w.Comma, w.UseCRLF = rapid.RuneFrom([]rune(separators)).Draw(t, "separator"), rapid.Bool().Draw(t, "crlf")
		records := [][]string{{"name", "price"}}
		var want []string
		for i, name := range rapid.SliceOf(rapid.StringMatching(`[a"é][a,;|\t" ]{0,6}[a"]`)).Draw(t, "names") {
			records, want = append(records, []string{name, "1"}), append(want, fmt.Sprintf("%d:%s/1", i+2, name))
		}
		require.NoError(t, w.WriteAll(records))
		table, err := read(b.String(), "name", "price")
		require.NoError(t, err)
		require.Equal(t, want, dump(table))
	})
}

func TestCutFileNeverShrinksAnAmount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prices := rapid.SliceOfN(rapid.StringMatching(`[1-9]\d{0,3}(\.\d\d?)?`), 1, 8).Draw(t, "prices")
		text := "name,price\na," + strings.Join(prices, "\na,") + "\n"
		zipped := rapid.Bool().Draw(t, "zipped")
		if zipped {
			text = zip(text)
		}
		for size := range len(text) {
			table, err := read(text[:size], "name", "price")
			if err != nil {
				continue
			}
			require.True(t, !zipped || len(table.Faults) == 1, "a cut archive is always reported")
			parser, err := table.Parser(1, Number, Format{})
			require.NoError(t, err)
			for row := range table.Rows() {
				if v, err := parser.Parse(row); err == nil {
					require.Equal(t, prices[row.Line-2], v.Text)
				}
			}
		}
	})
}
