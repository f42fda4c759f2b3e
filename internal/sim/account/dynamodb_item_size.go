package account

import ddbtypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

// itemSize counts names and values by DynamoDB's published rules.
func itemSize(of item) int {
	size := 0
	for name, value := range of {
		size += len(name) + valueSize(value)
	}
	return size
}

func valueSize(value ddbtypes.AttributeValue) int {
	const containerBytes = 3
	numberSize := func(digits string) int { return (len(digits)+1)/2 + 1 }
	switch v := value.(type) {
	case *ddbtypes.AttributeValueMemberS:
		return len(v.Value)
	case *ddbtypes.AttributeValueMemberN:
		return numberSize(v.Value)
	case *ddbtypes.AttributeValueMemberB:
		return len(v.Value)
	case *ddbtypes.AttributeValueMemberSS:
		return sum(v.Value, func(s string) int { return len(s) })
	case *ddbtypes.AttributeValueMemberNS:
		return sum(v.Value, numberSize)
	case *ddbtypes.AttributeValueMemberBS:
		return sum(v.Value, func(b []byte) int { return len(b) })
	case *ddbtypes.AttributeValueMemberM:
		return containerBytes + len(v.Value) + itemSize(v.Value)
	case *ddbtypes.AttributeValueMemberL:
		return containerBytes + len(v.Value) + sum(v.Value, valueSize)
	}
	return 1
}
