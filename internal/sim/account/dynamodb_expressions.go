package account

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ddbtypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/truora/minidyn/interpreter"
	minidyn "github.com/truora/minidyn/types"
)

var (
	placeholderPattern = regexp.MustCompile(`[#:]\w+`)
	equalityPattern    = regexp.MustCompile(`(#?\w+)\s*=\s*(:\w+)`)
)

// placeholders are the names and values that a request's expressions refer to.
type placeholders struct {
	names  map[string]string
	values item
}

// check insists, as DynamoDB does, that the placeholders given are exactly those used.
func (p placeholders) check(expressions ...*string) error {
	var used []string
	for _, expression := range expressions {
		used = append(used, placeholderPattern.FindAllString(aws.ToString(expression), -1)...)
	}
	slices.Sort(used)
	given := slices.AppendSeq(slices.Collect(maps.Keys(p.names)), maps.Keys(p.values))
	slices.Sort(given)
	if used = slices.Compact(used); !slices.Equal(used, given) {
		return invalid("The expressions use the placeholders %v, but the request defines %v", used, given)
	}
	return nil
}

// equated is the string that an expression says the attribute equals, if any.
func (p placeholders) equated(expression, attribute string) string {
	for _, equality := range equalityPattern.FindAllStringSubmatch(expression, -1) {
		if cmp.Or(p.names[equality[1]], equality[1]) == attribute {
			return text(p.values[equality[2]])
		}
	}
	return ""
}

// match evaluates a condition, which holds if there is none.
func (p placeholders) match(condition *string, against item) (bool, error) {
	if condition == nil {
		return true, nil
	}
	holds, err := new(interpreter.Language).Match(interpreter.MatchInput{
		Expression: *condition, ExpressionType: interpreter.ExpressionTypeConditional,
		Aliases: p.names, Attributes: convertItem(p.values), Item: convertItem(against),
	})
	if err != nil {
		return false, invalid("Invalid expression: %v", err)
	}
	return holds, nil
}

func convertItem(from item) map[string]*minidyn.Item {
	converted := make(map[string]*minidyn.Item, len(from))
	for name, value := range from {
		converted[name] = convertValue(value)
	}
	return converted
}

func convertValue(value ddbtypes.AttributeValue) *minidyn.Item {
	switch v := value.(type) {
	case *ddbtypes.AttributeValueMemberS:
		return &minidyn.Item{S: &v.Value}
	case *ddbtypes.AttributeValueMemberN:
		return &minidyn.Item{N: &v.Value}
	case *ddbtypes.AttributeValueMemberB:
		return &minidyn.Item{B: append([]byte{}, v.Value...)}
	case *ddbtypes.AttributeValueMemberBOOL:
		return &minidyn.Item{BOOL: &v.Value}
	case *ddbtypes.AttributeValueMemberSS:
		return &minidyn.Item{SS: aws.StringSlice(v.Value)}
	case *ddbtypes.AttributeValueMemberNS:
		return &minidyn.Item{NS: aws.StringSlice(v.Value)}
	case *ddbtypes.AttributeValueMemberBS:
		return &minidyn.Item{BS: v.Value}
	case *ddbtypes.AttributeValueMemberM:
		return &minidyn.Item{M: convertItem(v.Value)}
	case *ddbtypes.AttributeValueMemberL:
		list := make([]*minidyn.Item, len(v.Value))
		for n, element := range v.Value {
			list[n] = convertValue(element)
		}
		return &minidyn.Item{L: list}
	}
	return &minidyn.Item{NULL: new(true)}
}
