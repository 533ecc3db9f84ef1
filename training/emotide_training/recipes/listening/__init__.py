"""The recipe of the speech detector and the speaker check, which every bundle shares."""
