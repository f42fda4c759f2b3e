package policy

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Amount is a count of nodes, such as 3, or a percentage of desired capacity, such as 25%.
type Amount struct{ intstr.IntOrString }

// Count is an amount of n nodes.
func Count(n int32) Amount { return Amount{intstr.FromInt32(n)} }

// Percent is an amount of n percent.
func Percent(n int) Amount { return Amount{intstr.FromString(fmt.Sprintf("%d%%", n))} }

// Auto is the default maxSurge: 10%, and whatever slots other groups do not need.
var Auto = Amount{intstr.FromString("auto")}

var amountText = regexp.MustCompile(`^\+?(-?\d+)(?:\.0)?\s*(%?)$`)

// Set reads an amount from text. With String and Type it makes *Amount a command-line flag's value.
func (a *Amount) Set(text string) error {
	const fix = "write a count such as 3, or a whole percentage such as 25%"
	if strings.EqualFold(strings.TrimSpace(text), Auto.StrVal) {
		*a = Auto
		return nil
	}
	match := amountText.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return fmt.Errorf("%.40q is not an amount; %s", text, fix)
	}
	n, err := strconv.ParseInt(match[1], 10, 32)
	switch {
	case n < 0:
		return fmt.Errorf("%.40q is negative; %s", text, fix)
	case err != nil:
		return fmt.Errorf("%.40q is too large; write 100%% for the whole group", text)
	case match[2] == "":
		*a = Count(int32(n))
	case n > 100:
		return fmt.Errorf("%.40q is more than the whole group; write at most 100%%", text)
	default:
		*a = Percent(int(n))
	}
	return nil
}

// String writes the amount as Set reads it.
func (a Amount) String() string { return a.IntOrString.String() }

// Type names the kind of value in a flag's help.
func (Amount) Type() string { return "amount" }

// UnmarshalJSON reads an amount from a number or from text.
func (a *Amount) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
	}
	return a.Set(text)
}

// none reports whether the amount is zero for a group of any size.
func (a Amount) none() bool { return a.roundedUp(1) == 0 }

func (a Amount) roundedUp(total int) int {
	if a == Auto {
		a = Percent(10)
	}
	n, _ := intstr.GetScaledValueFromIntOrPercent(&a.IntOrString, total, true)
	return n
}

func (a Amount) roundedDown(total int) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(&a.IntOrString, total, false)
	return n
}

// Duration is a length of time, written like 90s, 15m, 1h30m or 30d.
type Duration struct{ time.Duration }

const day = 24 * time.Hour

var (
	bareNumber  = regexp.MustCompile(`^\d{1,12}(\.\d{1,9})?$`)
	leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)
)

// String writes the duration without its zero parts: 15m, not 15m0s.
func (d Duration) String() string {
	if d.Duration > 0 && d.Duration%day == 0 {
		return fmt.Sprintf("%dd", d.Duration/day)
	}
	text := d.Duration.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText writes the duration as String does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a duration. Only zero may go without a unit.
func (d *Duration) UnmarshalText(data []byte) error {
	text := strings.TrimSpace(string(data))
	if text != "0" && bareNumber.MatchString(text) {
		return fmt.Errorf("%[1]s has no unit; write %[1]ss for seconds, %[1]sm for minutes, %[1]sh for hours or %[1]sd for days", text)
	}
	value, ok := parseDuration(text)
	if !ok {
		return fmt.Errorf("%.40q is not a length of time; write one such as 90s, 15m, 1h30m or 30d", text)
	}
	d.Duration = value
	return nil
}

// parseDuration is time.ParseDuration with days and without negative values.
func parseDuration(text string) (time.Duration, bool) {
	hours, rest := "0h", text
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		hours, rest = match[1]+"h", "0s"+strings.TrimSpace(match[2])
	}
	hourPerDay, daysErr := time.ParseDuration(hours)
	remainder, restErr := time.ParseDuration(rest)
	if daysErr != nil || restErr != nil || remainder < 0 || hourPerDay > (math.MaxInt64-remainder)/24 {
		return 0, false
	}
	return 24*hourPerDay + remainder, true
}
