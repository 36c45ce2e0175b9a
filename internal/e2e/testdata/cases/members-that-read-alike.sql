-- An update keeps the numbers of ENUM and SET values whose text would stand for others.
SET SESSION sql_mode = '';
CREATE TABLE alike (s SET('', 'a'), id INT PRIMARY KEY, n INT, accent ENUM('e', 'é'), capital ENUM('a', 'A'), empty_one ENUM('', 'x'),
  wide SET('100', '101', '102', '103', '104', '105', '106', '107', '108', '109', '110', '111', '112', '113', '114', '115', '116', '117', '118', '119', 
    '120', '121', '122', '123', '124', '125', '126', '127', '128', '129', '130', '131', '132', '133', '134', '135', '136', '137', '138', '139', '140', '141', 
    '142', '143', '144', '145', '146', '147', '148', '149', '150', '151', '152', '153', '154', '155', '156', '157', '158', '159', '160', '161', '162', '163'));
INSERT INTO alike VALUES (3, 1, 1, 2, 2, 0, -1), (1, 2, 1, 1, 1, 1, 9007199254740993), (0, 3, 1, 2, 1, 0, NULL);
CREATE TABLE keyed (s SET('', 'a') PRIMARY KEY, n INT);
INSERT INTO keyed VALUES (0, 1), (1, 1), (2, 1), (3, 1);
-- stream
SET SESSION sql_mode = '';
UPDATE alike SET n = 2;
UPDATE keyed SET n = 2;
-- stream
SET SESSION sql_mode = '';
UPDATE alike SET accent = 3 - (accent + 0), capital = 3 - (capital + 0), empty_one = 1 - (empty_one + 0), s = 3 - (s + 0);
