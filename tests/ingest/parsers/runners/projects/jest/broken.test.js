require("./warehouse");
