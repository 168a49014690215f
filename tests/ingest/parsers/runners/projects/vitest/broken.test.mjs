throw new Error("the warehouse is not configured");
