"""Three narrow ports, each with an AWS and an embedded adapter."""
