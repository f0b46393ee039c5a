"""A stack's storage on moto."""

import boto3


def make_stack():
    """Makes the storage resources, and returns the variables that name them."""
    boto3.client("s3").create_bucket(Bucket="data")
    boto3.client("s3").put_bucket_versioning(Bucket="data", VersioningConfiguration={"Status": "Enabled"})
    for table in ("records", "ephemeral"):
        boto3.client("dynamodb").create_table(
            TableName=table,
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
            KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
        )
    destination = {"RoleARN": "arn:aws:iam::123456789012:role/x", "BucketARN": "arn:aws:s3:::data", "Prefix": "inbox/"}
    boto3.client("firehose").create_delivery_stream(
        DeliveryStreamName="events", ExtendedS3DestinationConfiguration=destination
    )
    return {
        "PICKWELL_BUCKET": "data",
        "PICKWELL_RECORDS_TABLE": "records",
        "PICKWELL_EPHEMERAL_TABLE": "ephemeral",
        "PICKWELL_STREAM": "events",
    }
