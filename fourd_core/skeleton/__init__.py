"""Body plans, priors, kinematics, skinning, inverse kinematics, contacts, and fitting a skeleton to joints."""
