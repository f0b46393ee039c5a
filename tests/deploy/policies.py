"""What IAM would ask of each recorded call, and what the template grants."""

from fnmatch import fnmatchcase

from tests.aws import ACCOUNT, REGION, properties, resolved, template


def _arn(service, resource):
    return f"arn:aws:{service}:{REGION}:{ACCOUNT}:{resource}"


def _s3_needs(call):
    bucket = f"arn:aws:s3:::{call.arguments['Bucket']}"
    key = f"{bucket}/{call.arguments.get('Key')}"
    match call.operation:
        case "GetObject":
            # Without the second, S3 would have answered 403.
            return [("s3:GetObject", key), *([("s3:ListBucket", bucket)] if call.error == "NoSuchKey" else [])]
        case "PutObject":
            return [("s3:PutObject", key), *([("s3:GetObject", key)] if "IfMatch" in call.arguments else [])]
        case "ListObjectsV2":
            return [("s3:ListBucket", bucket)]
        case "ListObjectVersions":
            return [("s3:ListBucketVersions", bucket)]
        case "DeleteObjects":
            return [
                ("s3:DeleteObjectVersion" if "VersionId" in entry else "s3:DeleteObject", f"{bucket}/{entry['Key']}")
                for entry in call.arguments["Delete"]["Objects"]
            ]
    raise AssertionError(f"look up what {call.operation} needs")


def needs(call):
    """Each action, with the resource that it must be allowed on."""
    given, action = call.arguments, f"{call.service}:{call.operation}"
    match call.service:
        case "s3":
            return _s3_needs(call)
        case "dynamodb":
            tables = given.get("RequestItems") or [given["TableName"]]
            return [(action, _arn("dynamodb", f"table/{table}")) for table in tables]
        case "firehose":
            return [(action, _arn("firehose", f"deliverystream/{given['DeliveryStreamName']}"))]
        case "secretsmanager":
            return [(action, given["SecretId"])]
        case "lambda":
            return [("lambda:InvokeFunction", _arn("lambda", f"function:{given['FunctionName']}"))]
        case "batch" if call.operation == "SubmitJob":
            resources = f"job-queue/{given['jobQueue']}", f"job-definition/{given['jobDefinition']}:1", "job/new"
            return [(action, _arn("batch", resource)) for resource in resources]
    return [(action, "*")]


def _listed(value):
    return value if isinstance(value, list) else [value]


def grants(function):
    """Each action that the function's role allows, with a pattern of resources."""
    documents = [
        properties(policy["Ref"])["PolicyDocument"] if "Ref" in policy else resolved(policy)
        for policy in template()["Resources"][f"{function}Function"]["Properties"]["Policies"]
    ]
    statements = [statement for document in documents for statement in document["Statement"]]
    assert all(statement.keys() == {"Effect", "Action", "Resource"} for statement in statements)
    assert all(statement["Effect"] == "Allow" for statement in statements)
    return {
        (action, resource)
        for statement in statements
        for action in _listed(statement["Action"])
        for resource in _listed(statement["Resource"])
    }


def denied(needed, granted):
    """Actions are compared whole, so a wildcard among them grants nothing here."""
    return {
        (action, resource)
        for action, resource in needed
        if not any(action == allowed and fnmatchcase(resource, pattern) for allowed, pattern in granted)
    }
