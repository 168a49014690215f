"""Problems: findings gathered by their cause, each with its harm, its owners, a life and a page."""
