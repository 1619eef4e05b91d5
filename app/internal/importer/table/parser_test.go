package table

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// column reads cells, given between bars, and spells the results the same way.
func column(t require.TestingT, kind Kind, format Format, cells, end string) string {
	table, err := read("x\tv\n.\t"+strings.ReplaceAll(cells, "|", "\n.\t")+end, "v")
	require.NoError(t, err)
	parser, err := table.Parser(1, kind, format)
	if err != nil {
		return err.Error()
	}
	var out []string
	for row := range table.Rows() {
		v, err := parser.Parse(row)
		switch {
		case err != nil:
			v.Text = "!"
		case v.Kind == Time:
			v.Text = v.Time.UTC().Format("2006-01-02 15:04:05.999999")
		case v.Kind == Bool:
			v.Text = strconv.FormatBool(v.Bool)
		case v.Kind == Text && kind == Any:
			v.Text = strconv.Quote(v.Text)
		case parser.Doubt == row.Line:
			v.Text += "?"
		}
		out = append(out, v.Text+v.Unit)
	}
	return strings.Join(out, "|")
}

func TestColumns(t *testing.T) {
	berlin, err := NewFormat("", "", "Europe/Berlin")
	require.NoError(t, err)
	for _, c := range []struct {
		kind        Kind
		format      Format
		cells, want string
	}{
		{Number, Format{}, "1,234|1,234.5|1,23,456|.5|1.5E+2|１２", "1234|1234.5|123456|0.5|1.5e+2|12"},
		{Number, Format{}, "1.234|12,5|1\u00a0234,5|1'000", "1234|12.5|1234.5|1000"},
		{Number, Format{}, "$5|5.50 €|EUR 5|$5 USD|-$5|(5)|5-", "5$|5.50€|5EUR|5USD|-5$|-5|-5"},
		{Number, Format{}, "n/a|NaN|about 5|5 kg|1.2.3|(5|5²|.|", "!|!|!|!|!|!|!|!|"},
		{Number, Format{}, "0.125|1.234", "0.125|1.234"},
		{Number, Format{}, "7|1.234", `f: column "v" is ambiguous: line 3 ("1.234") could have a decimal point or a decimal ` +
			`comma; pass --decimal point or --decimal comma`},
		{Number, Format{}, "1.5|1,5", `f: column "v" is ambiguous: line 2 ("1.5") has a decimal point, but line 3 ("1,5") ` +
			`has a decimal comma; pass --decimal point or --decimal comma`},
		{Number, Format{decimal: decimalComma}, "1.234|1.5", "1234|!"},
		{Time, Format{}, "03/04/2019",
			`f: column "v" is ambiguous: line 2 ("03/04/2019") could have the day first or the month first; pass --dates dmy or --dates mdy`},
		{Time, Format{}, "03/04/2019|13.04.19 8:05|04-04-2019", "2019-04-03 00:00:00|2019-04-13 08:05:00|2019-04-04 00:00:00"},
		{Time, Format{dates: monthFirst}, "3/4/2019 12:05 am|13/4/2019", "2019-03-04 00:05:00|!"},
		{Time, Format{}, "2019-02-30|2019-03-04 25:00|soon|19-03-04|86400|2019-03-04 10:00 CET", "!|!|!|!|!|!"},
		{Time, Format{}, "43528.5", "2019-03-04 12:00:00"},
		{Time, Format{}, "43528|7", "!|!"},
		{Time, berlin, "2019-07-01 12:00:00|2019-07-01T12:00:00Z|2019-10-27 02:30 CEST",
			"2019-07-01 10:00:00|2019-07-01 12:00:00|2019-10-27 00:30:00"},
		{Bool, Format{}, "TRUE|1|Yes|f|0.0|no||maybe", "true|true|true|false|false|false||!"},
		{Identifier, Format{}, `17850.0|007|="007"|NULL|NA|1.23E+15|17.000`, "17850|007|007||NA|!|17.000"},
		{Identifier, Format{}, "e\u0301\u00a0b", "é b"},
		{Identifier, Format{}, "1.0|1.5", "1.0|1.5"},
		{Any, Format{}, "1|2,5|NULL", "1|2.5|"},
		{Any, Format{}, "yes|FALSE", "true|false"},
		{Any, Format{}, "10115|01067", `"10115"|"01067"`},
	} {
		require.Equal(t, c.want, column(t, c.kind, c.format, c.cells, "\n"), c.cells)
	}
}

func TestLastCellWithoutLineEnd(t *testing.T) {
	for _, c := range []struct {
		kind        Kind
		cells, want string
	}{
		{Number, "1.5|12.25", "1.5|12.25"},
		{Number, "1.0|2.0", "1.0|2.0"},
		{Number, `1.25|"12"`, "1.25|12"},
		{Number, "1.25|12 €", "1.25|12€"},
		{Number, "1.25|12.2", "1.25|!"},
		{Number, "1|2", "1|!"},
		{Number, "1|", "1|!"},
		{Bool, "0|1", "false|true"},
		{Time, "2019-03-04 10:00:15|2019-03-04 10:00", "2019-03-04 10:00:15|!"},
		{Time, "2019-03-04 10:00|2019-03-04 10:01", "2019-03-04 10:00:00|2019-03-04 10:01:00"},
		{Text, "France|France", "France|France"},
		{Text, "France|Fra", "France|!"},
		{Text, "France|Peru", "France|Peru?"},
	} {
		require.Equal(t, c.want, column(t, c.kind, Format{}, c.cells, ""), c.cells)
	}
}

func TestEverySpellingOfATime(t *testing.T) {
	layouts := []string{
		time.RFC3339, time.RFC1123Z, "2006-01-02T15:04:05-0700", "2006-01-02 15:04:05-07:00", "2006/01/02 15:04:05 -0700",
		"02.01.2006 15:04:05 -07:00", "Monday, January 2, 2006 at 3:04:05 PM -0700", "2-Jan-06 15:04:05 -0700",
		"Mon Jan 02 2006 15:04:05 GMT-0700 (local time)",
	}
	rapid.Check(t, func(t *rapid.T) {
		at := time.Unix(rapid.Int64Range(1e9, 2e9).Draw(t, "seconds"), 0).UTC()
		zone := time.FixedZone("", 1800*rapid.IntRange(-22, 26).Draw(t, "half hours"))
		spellings := []string{
			strconv.FormatInt(at.Unix(), 10), strconv.FormatInt(at.UnixMilli(), 10), strconv.FormatInt(at.UnixMicro(), 10),
			at.Format("20060102150405"), at.Format("2006-01-02T15:04:05.000"), at.Format(time.RFC1123), at.String(),
		}
		for _, layout := range layouts {
			spellings = append(spellings, at.In(zone).Format(layout))
		}
		for _, text := range spellings {
			require.Equal(t, at.Format(time.DateTime), column(t, Time, Format{dates: dayFirst}, text, "\n"), text)
		}
	})
}
