"""What an agent is: tools, rules, the digest and the model. Its steps return data and store nothing."""
