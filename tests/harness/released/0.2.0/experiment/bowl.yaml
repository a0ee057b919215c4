_target_: bowl.Bowl
