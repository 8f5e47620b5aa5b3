package spec

import (
	"slices"
	"strings"
	"testing"
)

type settings struct {
	mode, file string
	on         bool
	share      float64
	n, size    int
}

func declare(o *Options) settings {
	return settings{
		mode:  o.Choice("mode", "", "auto", "tail"),
		file:  o.String("file", "", ""),
		on:    o.Bool("on", true, ""),
		share: o.Float("share", 0.5, 0, 1, ""),
		n:     o.Int("n", 3, 1, 1e7, ""),
		size:  o.Bytes("size", 64, 1, 1<<31, ""),
	}
}

func read(text string) (string, settings, error) {
	name, o, err := Parse(text)
	if err != nil {
		return "", settings{}, err
	}
	s := declare(o)
	return name, s, o.Err()
}

func TestValues(t *testing.T) {
	for text, want := range map[string]settings{
		"x":                                  {"auto", "", true, 0.5, 3, 64},
		"x:":                                 {"auto", "", true, 0.5, 3, 64},
		" x : mode = tail , n=1e6,on=false,": {"tail", "", false, 0.5, 1e6, 64},
		"x:size=1.5 KiB,share=1,file=c:a=b":  {"auto", "c:a=b", true, 1, 3, 1536},
		"x:size=2gib":                        {"auto", "", true, 0.5, 3, 1 << 31},
	} {
		if name, got, err := read(text); name != "x" || got != want || err != nil {
			t.Errorf("%q: got %q, %+v, %v; want %+v", text, name, got, err, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":              "has no name",
		":n=1":          "has no name",
		"x:n":           "not key=value",
		"x:=1":          "not key=value",
		"x:n=1,n=1":     "given twice",
		"x:n=0":         "from 1 to 10000000",
		"x:n=1.5":       "whole number",
		"x:n=1e300":     "whole number",
		"x:share=NaN":   "from 0 to 1",
		"x:on=maybe":    "true or false",
		"x:mode=head":   "one of auto|tail",
		"x:size=3GiB":   "bytes",
		"x:n=0,mdoe=aa": `did you mean "mode"`,
	} {
		if _, _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheZeroValueDeclaresDefaults(t *testing.T) {
	var o Options
	o.Int("n", 3, 1, 9, "help")
	o.Rejectf("first")
	o.Rejectf("second")
	if !slices.Equal(o.Declared(), []Option{{"n", "3", "help"}}) || o.Has("n") || o.Err().Error() != "first" {
		t.Errorf("got %+v, %v", o.Declared(), o.Err())
	}
}

func TestADefaultThatCannotBeTypedIsNotListed(t *testing.T) {
	var o Options
	if got := o.Int("n", 0, 1, 9, "help"); got != 0 || o.Declared()[0].Default != "" {
		t.Errorf("got %d, declared as %+v", got, o.Declared())
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"x", "x:n=2,size=4MiB", "x:share=1e-3,on=0,mode=tail", "a:b:c=d=e,,", "x:n=Inf"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, o, err := Parse(text)
		if err != nil {
			return
		}
		s := declare(o)
		numbersInRange := s.n >= 1 && s.n <= 1e7 && s.size >= 1 && s.size <= 1<<31 && s.share >= 0 && s.share <= 1
		if !numbersInRange || (s.mode != "auto" && s.mode != "tail") {
			t.Fatalf("%+v is out of range", s)
		}
		tidy := name + ":"
		for _, key := range o.keys {
			tidy += key + "=" + o.values[key] + ","
		}
		if again, same, err := read(tidy); again != name || same != s || (err == nil) != (o.Err() == nil) {
			t.Fatalf("%q reads as %q, %+v, %v", tidy, again, same, err)
		}
	})
}
