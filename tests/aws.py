"""A stack's storage on moto, made from template.yaml."""

import re
from functools import cache
from pathlib import Path

import boto3
from botocore import xform_name
from samtranslator.yaml_helper import yaml_parse

ROOT = Path(__file__).parents[1]
STACK = "pickwell"
ACCOUNT = "123456789012"
REGION = "us-east-1"

_PSEUDO_PARAMETERS = {
    "AWS::StackName": STACK,
    "AWS::AccountId": ACCOUNT,
    "AWS::Region": REGION,
    "AWS::Partition": "aws",
}
_ARNS = {
    "AWS::S3::Bucket": "arn:aws:s3:::",
    "AWS::DynamoDB::Table": f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/",
    "AWS::KinesisFirehose::DeliveryStream": f"arn:aws:firehose:{REGION}:{ACCOUNT}:deliverystream/",
    "AWS::IAM::Role": f"arn:aws:iam::{ACCOUNT}:role/",
    "AWS::Serverless::Function": f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:",
}


@cache
def template(path="template.yaml"):
    return yaml_parse((ROOT / path).read_text())


def _value(name, path):
    """What `Ref` or `GetAtt` gives. A resource with no name of its own is called after its logical ID."""
    logical_id, _, attribute = name.partition(".")
    if name in _PSEUDO_PARAMETERS:
        return _PSEUDO_PARAMETERS[name]
    if name in (parameters := template(path)["Parameters"]):
        return str(parameters[name].get("Default", STACK))
    resource = template(path)["Resources"][logical_id]
    own_name = resource.get("Properties", {}).get("FunctionName", f"{STACK}-{logical_id.lower()}")
    return (_ARNS.get(resource["Type"], "") if attribute == "Arn" else "") + resolved(own_name, path)


def resolved(node, path="template.yaml"):
    """A part of a template, with its references filled in."""
    match node:
        case {"Ref": name}:
            return _value(name, path)
        case {"Fn::GetAtt": parts}:
            return _value(".".join(parts), path)
        case {"Fn::Sub": text}:
            return re.sub(r"\$\{(.+?)\}", lambda found: _value(found[1], path), text)
        case {"Fn::ImportValue": name}:
            outputs = resolved(template()["Outputs"]).values()
            return {o["Export"]["Name"]: o["Value"] for o in outputs if "Export" in o}[resolved(name, path)]
        case dict():
            return {key: resolved(value, path) for key, value in node.items()}
        case list():
            return [resolved(value, path) for value in node]
    return node


def properties(logical_id, path="template.yaml"):
    return resolved(template(path)["Resources"][logical_id]["Properties"], path)


def make_stack():
    """Makes the storage resources, and returns the variables that the stack's outputs give."""
    variables = {
        f"PICKWELL_{xform_name(name).upper()}": resolved(output["Value"])
        for name, output in template()["Outputs"].items()
    }
    s3, dynamodb, bucket = boto3.client("s3"), boto3.client("dynamodb"), variables["PICKWELL_BUCKET"]
    s3.create_bucket(Bucket=bucket)
    s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration=properties("Bucket")["VersioningConfiguration"])
    for table in ("RecordsTable", "EphemeralTable"):
        shape = {key: properties(table)[key] for key in ("BillingMode", "AttributeDefinitions", "KeySchema")}
        dynamodb.create_table(TableName=resolved({"Ref": table}), **shape)
    boto3.client("firehose").create_delivery_stream(
        DeliveryStreamName=variables["PICKWELL_STREAM"],
        ExtendedS3DestinationConfiguration=properties("Stream")["ExtendedS3DestinationConfiguration"],
    )
    return variables
