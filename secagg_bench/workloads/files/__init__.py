"""Updates that come without their data: from the user's files, or from memory."""
