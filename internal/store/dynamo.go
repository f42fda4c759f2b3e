package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/expression"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

type dynamo struct {
	client *dynamodb.Client
	name   string
}

// NewDynamo is the DynamoDB table of that name.
func NewDynamo(client *dynamodb.Client, name string) Table { return dynamo{client, name} }

func (d dynamo) Get(ctx context.Context, key Key) (*Item, error) {
	attributes, err := attributevalue.MarshalMap(key)
	if err != nil {
		return nil, err
	}
	out, err := d.client.GetItem(ctx, &dynamodb.GetItemInput{
		TableName: &d.name, Key: attributes, ConsistentRead: aws.Bool(true),
	})
	if err != nil {
		return nil, fmt.Errorf("read table %s: %w", d.name, err)
	}
	if len(out.Item) == 0 {
		return nil, nil
	}
	item := new(Item)
	return item, attributevalue.UnmarshalMap(out.Item, item)
}

func (d dynamo) List(ctx context.Context, partition string) ([]Item, error) {
	expr, err := expression.NewBuilder().WithKeyCondition(expression.Key("pk").Equal(expression.Value(partition))).Build()
	if err != nil {
		return nil, err
	}
	pages := dynamodb.NewQueryPaginator(d.client, &dynamodb.QueryInput{
		TableName: &d.name, ConsistentRead: aws.Bool(true), KeyConditionExpression: expr.KeyCondition(),
		ExpressionAttributeNames: expr.Names(), ExpressionAttributeValues: expr.Values(),
	})
	var all []map[string]types.AttributeValue
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("read table %s: %w", d.name, err)
		}
		all = append(all, page.Items...)
	}
	var items []Item
	return items, attributevalue.UnmarshalListOfMaps(all, &items)
}

func (d dynamo) Put(ctx context.Context, item Item) error {
	format := expression.Name("format")
	err := d.putIf(ctx, item, format.AttributeNotExists().Or(format.LessThanEqual(expression.Value(Format))))
	if errors.Is(err, ErrConflict) {
		return newerFormat(item.Key)
	}
	return err
}

func (d dynamo) Swap(ctx context.Context, item Item) error {
	revision := expression.Name("revision")
	if item.Revision == 1 {
		// Format 1 wrote some items with no revision.
		return d.putIf(ctx, item, revision.AttributeNotExists().Or(revision.Equal(expression.Value(0))))
	}
	return d.putIf(ctx, item, revision.Equal(expression.Value(item.Revision-1)))
}

func (d dynamo) Delete(ctx context.Context, key Key) error {
	attributes, err := attributevalue.MarshalMap(key)
	if err != nil {
		return err
	}
	if _, err := d.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: &d.name, Key: attributes}); err != nil {
		return fmt.Errorf("write table %s: %w", d.name, err)
	}
	return nil
}

func (d dynamo) putIf(ctx context.Context, item Item, condition expression.ConditionBuilder) error {
	attributes, err := attributevalue.MarshalMap(item)
	if err != nil {
		return err
	}
	expr, err := expression.NewBuilder().WithCondition(condition).Build()
	if err != nil {
		return err
	}
	_, err = d.client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &d.name, Item: attributes, ConditionExpression: expr.Condition(),
		ExpressionAttributeNames: expr.Names(), ExpressionAttributeValues: expr.Values(),
	})
	if _, failed := errors.AsType[*types.ConditionalCheckFailedException](err); failed {
		return ErrConflict
	}
	if err != nil {
		return fmt.Errorf("write table %s: %w", d.name, err)
	}
	return nil
}
